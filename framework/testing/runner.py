"""Running checks in a worker process, as a sweep runs components."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import cycle
from typing import Literal, NamedTuple
from unittest import SkipTest

from noisesweep.cells.batch import WorkerPayload
from noisesweep.cells.serialization import SerializedComponent
from noisesweep.dependencies.fingerprint import compute_fingerprint
from noisesweep.dependencies.tracer import TRACER
from noisesweep.execution.sandbox import Sandbox
from noisesweep.kinds import Kind
from noisesweep.testing.contract import Check, CheckFunction, Factory
from noisesweep.testing.samples import make_sample_table


class CheckResult(NamedTuple):
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


def run_checks(checks: Iterable[Check]) -> Iterator[tuple[Check, CheckResult]]:
    """Yield each of `checks` with its result. A crash of the worker fails only the current check."""
    payload = WorkerPayload(make_sample_table(), TRACER.code)
    TRACER.code.collect_sources(set())
    with TRACER.activate(), closing(Sandbox()) as sandbox:
        for check in checks:
            try:
                result = _dispatch_check(check, sandbox, payload)
            except Exception as error:
                result = _make_error_result(error)
            yield check, result


def _dispatch_check(check: Check, sandbox: Sandbox, payload: WorkerPayload) -> CheckResult:
    component = check.component
    if component.kind is Kind.DATASET:  # A sweep loads data sets in its own process.
        return _run_check(check.function, component.kind, check.build_instance)
    # Two instances are built, so that the checks detect a constructor that is not deterministic.
    instances = [
        SerializedComponent.serialize(instance, component.name, str(component), compute_fingerprint(instance))
        for instance in (check.build_instance(), check.build_instance())
    ]
    return sandbox.call_function(
        partial(_run_serialized_check, check.function, component.kind, instances), payload
    )


def _run_serialized_check(
    function: CheckFunction, kind: Kind, instances: list[SerializedComponent]
) -> CheckResult:
    instance_cycle = cycle(instances)
    return _run_check(function, kind, lambda: next(instance_cycle).load())


def _run_check(function: CheckFunction, kind: Kind, factory: Factory) -> CheckResult:
    try:
        function(kind, factory)
    except (Exception, SystemExit) as error:
        return _make_error_result(error)
    return CheckResult("passed")


def _make_error_result(error: BaseException) -> CheckResult:
    if isinstance(error, SkipTest):
        return CheckResult("skipped", str(error))
    is_self_explanatory = isinstance(error, AssertionError | ChildProcessError)
    return CheckResult("failed", str(error) if is_self_explanatory else f"{type(error).__name__}: {error}")
