// Builds elements from the server's state. Users' text is only ever inserted as text nodes.

export const { source, classes } = JSON.parse(document.getElementById("settings").textContent);

export const hasLongNames = classes.some((name) => name.length > 24);

const RECENT_SUSPECT_COUNT = 20;
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const formatCount = new Intl.NumberFormat("en").format;

/** Create an element from a selector such as "p.muted". Children are nodes, strings, arrays or false. */
export function createElement(selector, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classNames);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Return nodes for `name` that can wrap after each underscore. */
function addLineBreakOpportunities(name) {
  return name.split(/(?<=_)/).map((part) => [part, createElement("wbr")]);
}

/** Create a class's name, with its full text as a tooltip in case it is truncated. */
export function createClassName(classIndex, className = "name") {
  const element = createElement(`bdi.${className}`, addLineBreakOpportunities(classes[classIndex]));
  return Object.assign(element, { title: classes[classIndex] });
}

export function formatProbability(probability) {
  return probability > 0.99 ? ">99%" : probability < 0.01 ? "<1%" : `${Math.round(100 * probability)}%`;
}

function formatRate(count, rowCount) {
  const percentage = (100 * count) / rowCount;
  return `${percentage.toFixed(percentage && percentage < 10 ? 1 : 0)}%`;
}

function formatRange(low, high) {
  return low === high ? formatCount(low) : `${formatCount(low)} to ${formatCount(high)}`;
}

function createSection(title, ...children) {
  return createElement("section", createElement("h2", title), children);
}

function createTable(headings, rows) {
  const createRow = ([name, ...values]) =>
    createElement("tr", createElement("th", addLineBreakOpportunities(name)), values.map((value) => createElement("td", value)));
  const head = createElement("tr", headings.map((heading) => createElement("th", heading)));
  const table = createElement("table", createElement("thead", head), createElement("tbody", rows.map(createRow)));
  return createElement("div.table", table);
}

function createPairs(selector, pairs) {
  const createPair = ([name, value]) =>
    createElement("div", createElement("dt", addLineBreakOpportunities(name)), createElement("dd", value));
  return createElement(selector, pairs.map(createPair));
}

/** Create a neighbour's class, in the colour of the row's label or suggestion if it is one of them. */
function createNeighbourClass(neighbour, row) {
  const classIndex = neighbour.verdict ?? neighbour.label;
  const style = { [row.suggestions[0].class]: "suggested", [row.label]: "given" }[classIndex] ?? "other";
  const shortName = hasLongNames && !row.texts.length && { given: "the label", suggested: "the suggestion" }[style];
  const name = shortName ? createElement(`span.tag.${style}`, shortName) : createClassName(classIndex, `tag.${style}`);
  const caption = `line ${formatCount(neighbour.line)}${neighbour.verdict === null ? "" : ", verified"}`;
  return [name, createElement("small", caption)];
}

function createLabels(row) {
  const [suggestion] = row.suggestions;
  const label = createElement("div.given", createElement("small", "Label"), createClassName(row.label));
  if (!suggestion) {
    const note = "No suggestion: this row is a random check of the error rate.";
    return createElement("div.labels", label, createElement("div.absent", createElement("small", note)));
  }
  const caption = createElement("small", `Suggestion · ${formatProbability(suggestion.probability)}`);
  return createElement("div.labels", label, createElement("div.suggested", caption, createClassName(suggestion.class)));
}

function createText([name, parts], row) {
  const nodes = parts.map((part, index) => (index % 2 ? createElement("mark", part) : part));
  const text = Object.assign(createElement("p.text", nodes), { dir: "auto" });
  if (!text.textContent) text.append(createElement("span.muted", "(empty)"));
  return row.texts.length > 1 ? createSection(name, text) : text;
}

function createEvidence(row) {
  const createHeading = (classIndex, style, shortName) => [
    createElement("small", "Typical of"),
    hasLongNames ? createElement(`span.tag.${style}`, shortName) : createClassName(classIndex, `tag.${style}`),
  ];
  const headings = [
    "",
    "This row",
    createHeading(row.label, "given", "the label"),
    createHeading(row.suggestions[0].class, "suggested", "the suggestion"),
  ];
  return createSection("Evidence against the label", createTable(headings, row.evidence));
}

function createValues(row) {
  const note = row.omittedAttributeCount > 0 &&
    createElement("p.muted", `${formatCount(row.omittedAttributeCount)} more attributes are not shown.`);
  if (row.texts.length || !row.neighbours.length) {
    return createSection("Attributes", createPairs("dl.values", row.attributes), note);
  }
  const headings = ["", "This row", ...row.neighbours.map((neighbour) => createNeighbourClass(neighbour, row))];
  return createSection("Nearest rows", createTable(headings, row.attributes), note);
}

function createSimilarTexts(row) {
  const items = row.neighbours.map((neighbour) => {
    const text = Object.assign(createElement("p", neighbour.text), { dir: "auto" });
    return createElement("li", text, createElement("div", createNeighbourClass(neighbour, row)));
  });
  return createSection("Nearest rows", createElement("ul.neighbours", items));
}

export function createRowView(row) {
  const badge = row.verdict !== null ? ["Verified as ", createClassName(row.verdict)] : row.isRandom ? "Random row" : "Suspect";
  return createElement(
    "article",
    createElement(
      "div.heading",
      createElement(row.isRandom ? "span.badge.random" : "span.badge", badge),
      createElement("span.line", `Line ${formatCount(row.line)}`),
      createPairs("dl.context", row.context),
    ),
    createLabels(row),
    row.texts.map((text) => createText(text, row)),
    row.evidence.length > 0 && createEvidence(row),
    row.attributes.length > 0 && createValues(row),
    row.texts.length > 0 && row.neighbours.length > 0 && createSimilarTexts(row),
  );
}

export function createEmptyView(mode, { skippedCount }) {
  const title = mode === "skipped" ? "There are no skipped rows" : "No rows remain";
  const advice = skippedCount
    ? `Choose “Skipped rows” from the menu to return to the ${formatCount(skippedCount)} that you skipped.`
    : ["To write a corrected copy of the file, run ", document.querySelector("#help code").cloneNode(true)];
  return createElement("div.empty", createElement("h2", title), createElement("p", advice));
}

/** Plot the errors found against the rows verified. The curve flattens as the yield falls. */
function createCurve(curve) {
  const [maxX, maxY] = curve.at(-1).map((value) => Math.max(value, 10));
  const points = curve.map(([x, y]) => [(100 * x) / maxX, 30 - (29 * y) / maxY]);
  return createSvgElement(
    "svg",
    { viewBox: "0 0 100 30", preserveAspectRatio: "none", role: "img", "aria-label": "Errors found against rows verified" },
    createSvgElement("polygon", { points: [...points, [points.at(-1)[0], 30]].join(" ") }),
    createSvgElement("polyline", { points: points.join(" ") }),
  );
}

function createFigure(value, caption) {
  return createElement("p.figure", createElement("strong", value), " ", createElement("span.muted", caption));
}

function createYield({ recentErrors }) {
  const errorCount = recentErrors.filter(Boolean).length;
  const dots = Array.from({ length: RECENT_SUSPECT_COUNT }, (_, index) =>
    createElement({ true: "i.wrong", false: "i.correct" }[recentErrors[index]] ?? "i"),
  );
  return createSection(
    "Latest suspects",
    recentErrors.length
      ? createFigure(`${errorCount} of ${recentErrors.length}`, errorCount === 1 ? "was wrong" : "were wrong")
      : createElement("p.muted", "None verified yet."),
    createElement("div.dots", dots),
    recentErrors.length === RECENT_SUSPECT_COUNT && errorCount <= 2 &&
      createElement("p.note", "Few suspects are errors now. If the remaining errors are acceptable, you can stop."),
  );
}

function createEstimate({ estimate, errorCount, rowCount }) {
  if (!estimate) {
    return createSection("Errors remaining", createElement("p.muted", "Unknown until you verify some random rows."));
  }
  const { count, low, high, drawCount, skippedDrawCount } = estimate;
  const segments = Object.entries({ found: errorCount, certain: low - errorCount, possible: high - low });
  const bar = segments.map(([name, size]) => Object.assign(createElement(`i.${name}`), { hidden: !size }));
  bar.forEach((element, index) => (element.style.flexGrow = segments[index][1]));
  const rates = `${formatRate(low, rowCount)} to ${formatRate(high, rowCount)}`;
  const notes = low === high ? [`${formatRate(count, rowCount)} of the labels were wrong.`] : [
    `95% interval from ${formatCount(drawCount)} random ${drawCount === 1 ? "row" : "rows"}. `,
    `With those found, ${rates} of the labels were wrong. `,
    skippedDrawCount > 0 && `Verify the ${formatCount(skippedDrawCount)} skipped to narrow it.`,
  ];
  return createSection(
    "Errors remaining",
    createFigure(formatRange(low - errorCount, high - errorCount), low < high && `about ${formatCount(count - errorCount)}`),
    createElement("div.bar", bar),
    createElement("p.note", notes),
  );
}

export function createProgressViews(progress) {
  const { verifiedCount, errorCount, rowCount, skippedCount, curve } = progress;
  const skipped = skippedCount ? `, and ${formatCount(skippedCount)} skipped` : "";
  return [
    createSection(
      "Progress",
      createFigure(formatCount(errorCount), errorCount === 1 ? "error found" : "errors found"),
      createCurve(curve),
      createElement("p.note", `${formatCount(verifiedCount)} of ${formatCount(rowCount)} rows verified${skipped}`),
    ),
    createYield(progress),
    createEstimate(progress),
  ];
}

/** Format the progress as one line, for screens that have no room for the sidebar. */
export function formatSummary({ verifiedCount, errorCount, estimate }) {
  const parts = [`${formatCount(verifiedCount)} verified`, `${formatCount(errorCount)} wrong`];
  if (estimate) parts.push(`${formatRange(estimate.low - errorCount, estimate.high - errorCount)} remain`);
  return parts.join(" · ");
}

export function describeVerdict({ label, verdict }) {
  if (verdict === null) return "skipped";
  return verdict === label ? `kept ${classes[label]}` : `changed to ${classes[verdict]}`;
}

export function createHistoryViews(history, openRow) {
  const items = history.map((entry) => {
    const style = entry.verdict === null ? "i" : entry.verdict === entry.label ? "i.correct" : "i.wrong";
    const line = createElement("span.muted", formatCount(entry.line));
    const button = createElement("button", createElement(style), line, createElement("span", describeVerdict(entry)));
    return createElement("li", Object.assign(button, { title: "Show this row again", onclick: () => openRow(entry.index) }));
  });
  return items.length ? [createElement("h2", "Latest verdicts"), createElement("ul", items)] : [];
}
