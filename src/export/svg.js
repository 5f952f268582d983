// Zoom, search and details for the flame graph that svg.c writes. Names from the target reach the
// page only as text nodes.
"use strict";

const SVG = "http://www.w3.org/2000/svg", HTML = "http://www.w3.org/1999/xhtml";
const LEAST_PIXELS = 1, BUNDLE_MAX = 200, NAME_CHARACTERS_MAX = 2000;
const WIDE = /[\u2e80-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f300}-\u{3fffd}]/u; // two columns each

const page = document.documentElement, graph = document.getElementById("graph");
const readData = id => JSON.parse(document.getElementById(id).textContent);
const sizes = readData("sizes");
const functions = readData("functions").map(([name, full, place]) => ({ name, full, place }));
const boxes = readBoxes(), root = boxes[0];

let zoomed = root;   // the box that fills the width
let current = null;  // the box that the keys are on
let matches = [];    // the outermost boxes that the search found
const drawn = new WeakMap(); // an element's box

function readBoxes() {
	const path = [];

	return readData("boxes").map(([names, depth, classes, mark, details, changed, ...costs]) => {
		const parent = path[depth - 1], previous = parent?.children.at(-1);
		const box = {
			names: functions[names], depth, classes, mark, details, changed, costs, parent,
			children: [],
			start: previous ? previous.start + previous.width : parent?.start ?? 0,
			width: costs.reduce((sum, cost) => sum + cost),
		};
		parent?.children.push(box);
		return path[depth] = box;
	});
}

function add(parent, namespace, tag, attributes, text = "") {
	const element = parent.appendChild(document.createElementNS(namespace, tag));

	setAttributes(element, attributes);
	element.textContent = text;
	return element;
}

function setAttributes(element, attributes) {
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
}

// Drawing

const graphWidth = () => page.getBoundingClientRect().width - 2 * sizes.margin;
const rowTop = box => sizes.top + box.depth * sizes.row;

function findScale() {
	const scale = graphWidth() / zoomed.width;

	return box => {
		const left = Math.max(box.start - zoomed.start, 0);
		const right = Math.min(box.start + box.width - zoomed.start, zoomed.width);
		return { x: sizes.margin + left * scale, y: rowTop(box),
			width: (right - left) * scale, height: sizes.row - 1 };
	};
}

function elide(text, columns) {
	let end = 0, used = 0;

	for (const character of text) {
		used += WIDE.test(character) ? 2 : 1;
		if (used > columns)
			return text.slice(0, end) + "…";
		if (used < columns)
			end += character.length;
	}
	return text;
}

// As fit_label() in svg.c.
function fitLabel({ mark, names: { name } }, width) {
	const columns = Math.floor((width - 2 * sizes.padding) / sizes.column);

	if (columns < 3)
		return columns > 0 ? mark.slice(0, 1) : "";
	if (mark.length + 1 + Math.min(name.length, 8) > columns)
		mark = mark.slice(0, 1);
	return elide(mark ? `${mark} ${name}` : name, columns);
}

function drawBox(box, area, above) {
	const group = add(graph, SVG, "g", { class: box.classes }), label = fitLabel(box, area.width);
	const bar = area.width * box.changed;

	group.classList.toggle("above", above);
	group.classList.toggle("match", Boolean(box.isMatch));
	add(group, SVG, "rect", { class: "box", ...area });
	if (bar > 0 && !above)
		add(group, SVG, "rect", { class: "bar", x: area.x + area.width - bar, y: area.y + 1,
			width: bar, height: area.height - 2 });
	if (label)
		add(group, SVG, "text", { x: area.x + sizes.padding, y: area.y + sizes.row - 5 }, label);
	drawn.set(group, box);
}

// One box that stands for siblings too narrow to draw. Left blank, they would look like self cost.
function bundle(children) {
	const name = `(${children.length} narrow call${children.length > 1 ? "s" : ""})`;
	const { depth, start, parent } = children[0];

	return { names: { name, full: name, place: "" }, depth, start, parent, children,
		width: children.reduce((sum, child) => sum + child.width, 0), isBundle: true,
		classes: "rest", mark: "", details: "Click to zoom in.", changed: 0,
		isMatch: children.some(child => child.holdsMatch) };
}

// Returns the greatest depth drawn. A bundle is limited so that zooming to it opens it.
function drawCallees(box, locate) {
	const isNarrow = child => child && locate(child).width < LEAST_PIXELS;
	let depth = box.depth, narrow = [];

	box.children.forEach((child, at) => {
		depth = Math.max(depth, child.depth);
		if (!isNarrow(child)) {
			drawBox(child, locate(child), false);
			depth = Math.max(depth, drawCallees(child, locate));
		} else if (narrow.push(child) === BUNDLE_MAX || !isNarrow(box.children[at + 1])) {
			const together = bundle(narrow);
			drawBox(together, locate(together), false);
			narrow = [];
		}
	});
	return depth;
}

function draw() {
	const locate = findScale();

	graph.replaceChildren();
	for (let box = zoomed.isBundle ? zoomed.parent : zoomed; box; box = box.parent)
		drawBox(box, locate(box), box !== zoomed);
	const bottom = sizes.top + (drawCallees(zoomed, locate) + 1) * sizes.row + sizes.margin;
	page.setAttribute("height", Math.max(bottom, innerHeight));
	reset.disabled = zoomed === root;
	showCurrent();
}

function zoom(box) {
	zoomed = box;
	current = current && (box.isBundle ? box.children[0] : box);
	draw();
	reveal(box);
}

// Details

// They go under the box, or for the keys over it, so as not to hide the callees that come next.
function showDetails(box, x, prefersOver) {
	details.hidden = !box;
	if (!box)
		return;
	details.replaceChildren();
	add(details, HTML, "b", {}, elide(box.names.full, NAME_CHARACTERS_MAX));
	details.append(["", ...(box.names.place ? [box.names.place] : []), box.details].join("\n"));
	const under = rowTop(box) + sizes.row + 4, over = rowTop(box) - details.offsetHeight - 4;
	const goesOver = over >= toolbar.offsetTop + sizes.toolbar &&
		(prefersOver || under + details.offsetHeight > scrollY + innerHeight);
	details.style.left = `${Math.max(Math.min(x, graphWidth() - details.offsetWidth), 0)}px`;
	details.style.top = `${goesOver ? over : under}px`;
}

function showCurrent() {
	const area = current && findScale()(current);

	setAttributes(cursor, { ...area, visibility: current ? "visible" : "hidden" });
	showDetails(current, area?.x, true);
}

function reveal(box) {
	const y = rowTop(box);

	if (y < scrollY + sizes.toolbar || y + 3 * sizes.row > scrollY + innerHeight)
		scrollTo(0, y - innerHeight / 3);
}

// Moves the keys to a box, and zooms as little as it takes to see it.
function select(box) {
	if (!box)
		return;
	const inView = () => box.depth >= zoomed.depth && findScale()(box).width >= LEAST_PIXELS;
	const before = zoomed;

	for (const next of [root, box.parent, box])
		if (!inView())
			zoomed = next;
	current = box;
	reveal(box);
	zoomed === before ? showCurrent() : draw();
}

// Search

// Text is not looked for in full names, where "alloc" would find every C++ container's methods.
function makeMatcher(text) {
	const expression = /^\/(.+)\/$/.exec(text);

	if (!expression)
		return ({ name, full }) => name.toLowerCase().includes(text.toLowerCase()) || full === text;
	const pattern = new RegExp(expression[1]);
	return ({ name, full }) => pattern.test(name) || pattern.test(full);
}

// Only the outermost matches are summed, so a sample counts once. Returns whether calls that were
// left out could add to them.
function markMatches(isWanted) {
	const wanted = new Set(functions.filter(isWanted));
	let uncertain = false;

	matches = [];
	for (const box of boxes) {
		const covered = box.parent?.isCovered, isRest = box.classes === "rest";
		box.holdsMatch = box.isMatch = box !== root && !isRest && wanted.has(box.names);
		box.isCovered = covered || box.isMatch;
		uncertain ||= isRest && !covered;
		if (box.isMatch && !covered)
			matches.push(box);
	}
	for (let i = boxes.length - 1; i > 0; i--)
		boxes[i].parent.holdsMatch ||= boxes[i].holdsMatch;
	matches.sort((a, b) => b.width - a.width);
	return uncertain;
}

function describeMatches(uncertain) {
	if (matches.length === 0)
		return uncertain ? "No match, unless in what was left out" : "No match";
	const shares = root.costs.map((whole, side) => {
		const share = 100 * matches.reduce((sum, box) => sum + box.costs[side], 0) / (whole || 1);
		return `${share.toFixed(share > 0 && share < 0.05 ? 3 : 1)}%`;
	});
	return `Matched ${uncertain ? "at least " : ""}` +
		(shares.length > 1 ? `${shares[0]} before, ${shares[1]} after` : `${shares[0]} of all`);
}

function runSearch() {
	let matcher = () => false, problem = "";

	try {
		matcher = search.value ? makeMatcher(search.value) : matcher;
	} catch {
		problem = "Not a regular expression";
	}
	const outcome = describeMatches(markMatches(matcher));
	matched.textContent = search.value && (problem || outcome);
	graph.classList.toggle("searching", matches.length > 0);
	draw();
}

function selectMatch(step) {
	const at = matches.indexOf(current);

	select(matches.at(at < 0 ? Math.min(step, 0) : (at + step) % matches.length));
}

function clearSearch() {
	search.value = "";
	search.blur();
	runSearch();
}

// Input

const firstBox = () => zoomed.isBundle ? zoomed.children[0] : zoomed;

function sibling(step) {
	const siblings = current?.parent?.children ?? [];

	return current ? siblings[siblings.indexOf(current) + step] : firstBox();
}

function startOver() {
	current = null;
	zoom(root);
}

const searchKeys = {
	Enter: () => { search.blur(); selectMatch(1); },
	Escape: clearSearch,
};

const graphKeys = {
	ArrowDown: () => select(current ? current.children[0] : firstBox()),
	ArrowUp: () => select(current ? current.parent : firstBox()),
	ArrowLeft: () => select(sibling(-1)),
	ArrowRight: () => select(sibling(1)),
	Enter: () => zoom(current ?? zoomed),
	Backspace: () => zoom(zoomed.parent ?? root),
	Escape: () => zoomed === root && search.value ? clearSearch() : startOver(),
	"/": () => { search.focus(); search.select(); },
	n: () => selectMatch(1),
	N: () => selectMatch(-1),
};

function onKey(event) {
	const action = (event.target === search ? searchKeys : graphKeys)[event.key];

	if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing ||
		(event.target === reset && event.key === "Enter"))
		return;
	event.preventDefault();
	action();
}

function onClick(event) {
	const box = drawn.get(event.target.parentNode);

	current = null;
	if (box)
		zoom(box === zoomed ? box.parent ?? root : box);
}

function onHover(event) {
	showDetails(drawn.get(event.target.parentNode), event.pageX + 8, false);
}

function placeToolbar() {
	toolbar.style.top = `${Math.max(sizes.top - sizes.toolbar, scrollY)}px`;
}

const cursor = add(page, SVG, "rect", { id: "cursor" });
const overlay = add(page, SVG, "foreignObject", { id: "overlay", width: "100%", height: "100%" });
const toolbar = add(overlay, HTML, "div", { id: "toolbar", style: `height: ${sizes.toolbar}px` });
const search = add(toolbar, HTML, "input", { id: "search", type: "search", spellcheck: false,
	"aria-label": "Search", placeholder: "Search: text or /expression/" });
const reset = add(toolbar, HTML, "button", { id: "reset" }, "Reset zoom");
const matched = add(toolbar, HTML, "span", { id: "matched", role: "status" });
add(toolbar, HTML, "span", { id: "keys" },
	"Click or Enter zooms · arrows move · / searches · n next · Esc resets");
const details = add(overlay, HTML, "div", { id: "details", role: "status" });

page.removeAttribute("viewBox");
setAttributes(page, { width: "100%", class: "live" });
addEventListener("keydown", onKey);
addEventListener("resize", draw);
addEventListener("scroll", placeToolbar);
graph.addEventListener("click", onClick);
graph.addEventListener("mousemove", onHover);
graph.addEventListener("mouseleave", showCurrent);
search.addEventListener("input", runSearch);
reset.addEventListener("click", startOver);
placeToolbar();
draw();
