// Handles keys and clicks. The page advances only after the server confirms that a verdict is on disk.

import {
  classes, createClassName, createElement, createEmptyView, createHistoryViews, createProgressViews,
  createRowView, describeVerdict, formatProbability, formatSummary, hasLongNames, source,
} from "./views.js";

const MAX_NUMBERED_CLASS_COUNT = 9;
const MAX_OPTION_COUNT = 300;
const REQUEST_TIMEOUT_MILLISECONDS = 30_000;
const RESTART_ADVICE = "Earlier verdicts are on disk. Open the link that `noisesweep review` prints.";

const getElement = (id) => document.getElementById(id);
const [modeMenu, picker, searchInput, optionList, helpDialog] =
  ["mode", "picker", "search", "options", "help"].map(getElement);
const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ");
const searchKeys = classes.map(normalizeText);

let state = { row: null, history: [] };
let isBusy = false;
let numberedClasses = [];
let optionClasses = [];
let activeOptionIndex = 0;

/** Send a request, and return its JSON. A POST has `parameters` as its body. */
async function fetchState(path, parameters) {
  const fields = { source, mode: modeMenu.value, ...parameters };
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MILLISECONDS);
  const request = path === "state"
    ? fetch(`state?${new URLSearchParams(fields)}`, { signal })
    : fetch(path, { method: "POST", body: JSON.stringify(fields), headers: { "Content-Type": "application/json" }, signal });
  const response = await request.catch(() => {
    throw new Error(`The server is not responding. ${RESTART_ADVICE}`);
  });
  if (response.status === 403) throw new Error(`The server was restarted. ${RESTART_ADVICE}`);
  const body = await response.json().catch(() => ({ error: `The server failed with status ${response.status}.` }));
  if (body.error) throw new Error(body.error);
  return body;
}

/** Show the state that a request returns. Input is ignored meanwhile, so no unseen row gets a verdict. */
async function updateState(path, parameters = {}, getStatus = () => "") {
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  try {
    const previousRowIndex = state.row?.index;
    state = await fetchState(path, parameters);
    getElement("error").hidden = true;
    getElement("status").textContent = getStatus();
    renderState();
    if (state.row?.index !== previousRowIndex) getElement("content").scrollTo(0, 0);
  } catch (error) {
    const prefix = path === "state" ? "" : "Not saved. ";
    Object.assign(getElement("error"), { textContent: prefix + error.message, hidden: false });
    getElement("status").textContent = "";
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

/** Record `trueClass` for the displayed row, or skip the row if it is null. */
function submitVerdict(trueClass) {
  const { index, line, label, isRandom, verdict } = state.row;
  updateState("verdict", { row: index, true_class: trueClass, is_random: isRandom }, () => {
    if (trueClass === null && verdict !== null) return "";
    const isConflict = state.replacedClass !== null && state.replacedClass !== verdict;
    const conflict = isConflict ? ` It replaces ${classes[state.replacedClass]} from another tab.` : "";
    return `Saved line ${line.toLocaleString("en")}: ${describeVerdict({ label, verdict: trueClass })}.${conflict}`;
  });
}

function undoVerdict() {
  const [entry] = state.history;
  const status = `Undone on line ${entry.line.toLocaleString("en")}: ${describeVerdict(entry)}.`;
  updateState("undo", { verdict: entry.id }, () => status);
}

function renderState() {
  const { row, progress, history } = state;
  getElement("row").replaceChildren(row ? createRowView(row) : createEmptyView(modeMenu.value, progress));
  getElement("progress").replaceChildren(...createProgressViews(progress));
  getElement("summary").textContent = formatSummary(progress);
  getElement("history").replaceChildren(...createHistoryViews(history, (index) => updateState("state", { row: index })));

  const [suggestion, ...alternatives] = row?.suggestions ?? [];
  for (const [id, classIndex] of [["keep", row?.label], ["accept", suggestion?.class]]) {
    getElement(id).disabled = classIndex === undefined;
    getElement(id).querySelector("bdi").textContent = classes[classIndex] ?? "";
  }
  getElement("choose").disabled = getElement("skip").disabled = !row;
  getElement("undo").disabled = !history.length;

  // A few classes keep their numbers on every row. Otherwise the numbers go to the next most probable ones.
  const hasFixedNumbers = classes.length <= MAX_NUMBERED_CLASS_COUNT;
  numberedClasses = !row ? [] : hasFixedNumbers ? [...classes.keys()] : alternatives.map((entry) => entry.class);
  getElement("shortcuts").replaceChildren(...numberedClasses.map((classIndex, index) => {
    const button = createElement("button", createElement("kbd", index + 1), createElement("span", classes[classIndex]));
    return Object.assign(button, { title: classes[classIndex], onclick: () => submitVerdict(classIndex) });
  }));
}

/** List the classes that contain every word of the query: exact matches, then prefixes, then the others. */
function renderOptions() {
  const query = normalizeText(searchInput.value).trim();
  const probabilities = new Map(state.row.suggestions.map((entry) => [entry.class, entry.probability]));
  const getRank = (index) =>
    classes[index] === searchInput.value ? 0 : searchKeys[index] === query ? 1 : searchKeys[index].startsWith(query) ? 2 : 3;
  const getProbability = (index) => probabilities.get(index) ?? -1;
  const matches = [...classes.keys()]
    .filter((index) => query.split(" ").every((word) => searchKeys[index].includes(word)))
    .sort((first, second) => getRank(first) - getRank(second) || getProbability(second) - getProbability(first));
  optionClasses = matches.slice(0, MAX_OPTION_COUNT);
  optionList.replaceChildren(...optionClasses.map((classIndex, index) => {
    const probability = probabilities.has(classIndex) && formatProbability(probabilities.get(classIndex));
    const note = createElement("small", classIndex === state.row.label ? "label" : probability);
    const option = createElement("li", createClassName(classIndex), note);
    return Object.assign(option, { id: `option-${index}`, role: "option", onclick: () => selectOption(index) });
  }));
  if (!matches.length || matches.length > MAX_OPTION_COUNT) {
    const note = matches.length ? `Type to search ${matches.length - MAX_OPTION_COUNT} more.` : "No class matches.";
    optionList.append(createElement("li.muted", note));
  }
  activateOption(0);
}

function activateOption(index) {
  optionList.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  if (!optionClasses.length) return;
  activeOptionIndex = (index + optionClasses.length) % optionClasses.length;
  const option = optionList.children[activeOptionIndex];
  option.ariaSelected = true;
  option.scrollIntoView({ block: "nearest" });
  searchInput.setAttribute("aria-activedescendant", option.id);
}

function selectOption(index) {
  if (index >= optionClasses.length) return;
  picker.close();
  submitVerdict(optionClasses[index]);
}

function openPicker() {
  if (isBusy) return;
  searchInput.value = "";
  picker.showModal();
  renderOptions();
}

const BUTTON_IDS = { k: "keep", a: "accept", c: "choose", "/": "choose", s: "skip", u: "undo", "?": "help-button" };

function handleKey(event) {
  if (picker.open || helpDialog.open || event.altKey) return;
  // With a non-Latin layout, the key's position stands for its letter.
  const key = /^\p{ASCII}+$/v.test(event.key) ? event.key.toLowerCase() : event.code.replace(/^(Key|Digit)/, "").toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey;
  const button = hasModifier
    ? key === "z" && !event.shiftKey && getElement("undo")
    : /^[1-9]$/.test(key) ? getElement("shortcuts").children[key - 1] : getElement(BUTTON_IDS[key]);
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click(); // A key that is held down must not judge a series of rows.
}

getElement("keep").onclick = () => submitVerdict(state.row.label);
getElement("accept").onclick = () => submitVerdict(state.row.suggestions[0].class);
getElement("skip").onclick = () => submitVerdict(null);
getElement("choose").onclick = openPicker;
getElement("undo").onclick = undoVerdict;
getElement("help-button").onclick = () => helpDialog.showModal();
// A clicked button does not take the focus, so that Space still scrolls and cannot repeat its verdict.
document.querySelector("footer").onmousedown = (event) => event.target.closest("button") && event.preventDefault();
searchInput.oninput = renderOptions;
searchInput.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  if (step) activateOption(activeOptionIndex + step);
  else selectOption(activeOptionIndex);
};
modeMenu.onchange = () => {
  sessionStorage.setItem("mode", modeMenu.value);
  getElement("content").focus();
  updateState("state");
};
document.addEventListener("keydown", handleKey);
// Another tab may have recorded verdicts while this one was hidden.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !picker.open && !Number.isInteger(state.row?.verdict)) updateState("state");
});

document.body.classList.toggle("long-names", hasLongNames);
history.replaceState(null, "", location.pathname); // The cookie now holds the token.
modeMenu.value = sessionStorage.getItem("mode") ?? "mixed";
getElement("content").focus();
updateState("state");
