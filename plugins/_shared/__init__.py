"""What several families of plugins use. It imports none of them."""
