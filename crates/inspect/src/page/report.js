// Draws the page that the report holds as JSON. Data reaches the document only as text nodes.
"use strict";
const page = JSON.parse(document.getElementById("page").textContent);
const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const LINES = ["#2f6fdb", "#e8771e", "#1f9d6b", "#b04fc4", "#d43d51", "#12a3b8", "#8a7a2e", "#7d8794"];
const FIRST_FINDINGS = 8;
const MOST_MAPPED = 60;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

function section(title, ...children) {
  document.body.append(make("section", "", make("h2", "", title), ...children));
}

function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

const figure = (series, value) => (value == null ? "" : series.is_share ? percent(value) : value.toFixed(2));
const barColour = (chart, at) => theme(at < chart.bars.length - 1 || chart.title === "before" ? "before" : "main");

// With hundreds of columns, only what comes into view is drawn.
const waiting = new Map();
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "600px" },
);
function whenSeen(element, work) {
  waiting.set(element, work);
  watcher.observe(element);
  return element;
}
function draw(element) {
  watcher.unobserve(element);
  waiting.get(element)?.();
  waiting.delete(element);
}
addEventListener("beforeprint", () => [...waiting.keys()].forEach(draw));

// The x axis counts positions, and shows as many of `ticks` as fit.
function plot(box, height, ticks, offset, show, options, lines) {
  const axis = { stroke: theme("soft"), font: "11px system-ui, sans-serif", ticks: { show: false }, gap: 2 };
  const room = 6.5 * Math.max(...ticks.map((tick) => tick.length)) + 14;
  const splits = (chart) => {
    const every = Math.ceil((room * ticks.length) / Math.max(chart.width - 60, 1));
    const first = offset && ticks.length > 2 ? 1 : 0;
    return ticks.map((_, at) => at + offset).filter((_, at) => at >= first && (at - first) % every === 0);
  };
  const axes = [
    { ...axis, size: 24, gap: 6, grid: { show: false }, splits, values: (_, xs) => xs.map((x) => ticks[x - offset]) },
    { ...axis, size: 40, space: 28, grid: { stroke: theme("line"), width: 1 }, values: (_, ys) => ys.map(show) },
  ];
  const scales = {
    x: { time: false, range: [-0.5, ticks.length - 0.5] },
    y: { range: (_chart, _min, max) => [0, max > 0 ? max * 1.05 : 1] },
  };
  const cursor = { drag: { x: false }, y: false, points: { show: !offset } };
  const data = [ticks.map((_, at) => at), ...lines];
  const size = () => ({ width: Math.max(box.clientWidth, 100), height });
  const chart = new uPlot({ ...size(), padding: [8, 12, 0, 0], axes, scales, cursor, ...options }, data, box);
  new ResizeObserver(() => requestAnimationFrame(() => chart.setSize(size()))).observe(box);
}

function keys(chart) {
  return chart.bars.map(([name], at) => {
    const key = make("span", "key", name || chart.title);
    key.style.setProperty("--colour", barColour(chart, at));
    return name || chart.title ? key : "";
  });
}

function histogram(card, chart) {
  const [caption, box] = [make("div", "caption", keys(chart)), make("div")];
  card.append(caption, box);
  const paired = chart.bars.length > 1;
  const series = chart.bars.map((_, at) => ({
    fill: barColour(chart, at),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars({ size: [paired ? 0.45 : 1], gap: 1, align: paired ? 2 * at - 1 : 0 }),
  }));
  const describe = ({ cursor: { idx } }) => {
    const shares = () => chart.bars.map(([, shares]) => percent(shares[idx])).join(" → ");
    caption.replaceChildren(...(idx == null ? keys(chart) : [`${chart.labels[idx]}: ${shares()}`]));
  };
  const options = { series: [{}, ...series], legend: { show: false }, hooks: { setCursor: [describe] } };
  plot(box, 120, chart.ticks, -0.5, percent, options, chart.bars.map(([, shares]) => shares));
}

function levels(card, chart) {
  const longest = Math.max(...chart.bars.flatMap(([, shares]) => shares));
  const row = (label, at) => {
    const bars = chart.bars.map(([, shares], series) => {
      const bar = make("div", "bar");
      Object.assign(bar.style, { width: `${(100 * shares[at]) / longest}%`, background: barColour(chart, series) });
      return bar;
    });
    const name = Object.assign(make("span", "", label), { title: label });
    return [name, make("div", "", bars), make("span", "", chart.bars.map(([, shares]) => percent(shares[at])).join(" → "))];
  };
  card.append(make("div", "caption", keys(chart)), make("div", "levels", chart.labels.flatMap(row)));
}

function showFindings() {
  const marked = (message) => message.split(/`([^`]+)`/).map((part, at) => (at % 2 ? make("code", "", part) : part));
  const item = ({ kind, message }) =>
    make("li", "", make("span", "kind", kind.replaceAll("_", " ")), make("span", "", marked(message)));
  const list = (findings) => make("ul", "findings", findings.map(item));
  const [first, rest] = [page.findings.slice(0, FIRST_FINDINGS), page.findings.slice(FIRST_FINDINGS)];
  const more = rest.length && make("details", "", make("summary", "", `${rest.length} more`), list(rest));
  section("Findings", make("div", "panel", first.length ? list(first) : make("span", "clean", "No findings."), more));
}

function showCards() {
  const flagged = new Set(page.findings.map((finding) => finding.column));
  const cards = page.cards.map(({ name, badge, charts, facts }) => {
    const head = make("div", "", make("h3", "", name), make("span", "badge", badge));
    const card = make("article", flagged.has(name) ? "card flagged" : "card", head);
    return whenSeen(card, () => {
      charts.forEach((chart) => (chart.is_histogram ? histogram : levels)(card, chart));
      const isWide = facts.some(([, value]) => value.length > 7);
      card.append(make("dl", isWide && "wide", facts.flatMap(([label, value]) => [make("dt", "", label), make("dd", "", value)])));
      card.classList.add("drawn");
    });
  });
  const search = Object.assign(make("input"), { type: "search", placeholder: "Find a column", ariaLabel: "Find a column" });
  search.addEventListener("input", () => {
    const wanted = search.value.toLowerCase();
    cards.forEach((card, at) => (card.hidden = !page.cards[at].name.toLowerCase().includes(wanted)));
  });
  section("Columns", cards.length > 12 && search, make("div", "cards", cards));
}

function table(className, header, rows, words) {
  const cell = (tag) => (text, at) => Object.assign(make(tag, words.includes(at) && "words", text), { title: text });
  const body = make("tbody", "", rows.map((row) => make("tr", "", row.map(cell("td")))));
  return make("table", className, make("thead", "", make("tr", "", header.map(cell("th")))), body);
}

function showGrid({ title, header, rows, words }) {
  const panel = make("div", "panel");
  const fill = () => panel.append(make("div", "scroll", table("", header, rows, words)));
  if (rows.length > 100) whenSeen(panel, fill);
  else fill();
  if (rows.length) section(title, panel);
}

// The map of patterns needs no figures: a cell is a gap or it isn't.
function showMap(series, hasFigures) {
  const lines = series.lines.slice(0, MOST_MAPPED);
  const rows = lines.map(([name, values]) => [name, ...values.map((value) => (hasFigures ? figure(series, value) : ""))]);
  const map = table("map", ["", ...series.labels], rows, [0]);
  const hottest = Math.max(series.is_share ? 0.05 : 0.25, ...lines.map(([, values]) => Math.max(...values)));
  lines.forEach(([, values], row) =>
    values.forEach((value, at) => {
      map.tBodies[0].rows[row].cells[at + 1].style.background = `rgb(var(--heat) / ${0.04 + (0.8 * value) / hottest})`;
    }),
  );
  const left = series.lines.length - lines.length;
  section(series.title, make("div", "panel", make("div", "scroll", map), left && make("div", "caption", `And ${left} more columns.`)));
}

function showTrend(series) {
  const [box, lines] = [make("div"), series.lines.slice(0, LINES.length)];
  const show = (value) => figure(series, value);
  const period = { label: "period", value: (_, at) => (at == null ? "point at one" : `${series.labels[at]}, ${series.rows[at]} rows`) };
  const styles = lines.map(([label], at) => ({ label, stroke: LINES[at], width: 2, value: (_, value) => show(value) }));
  section(series.title, make("div", "panel", box));
  plot(box, 240, series.labels, 0, show, { series: [period, ...styles] }, lines.map(([, values]) => values));
}

document.body.append(make("header", "", make("h1", "", page.title, make("small", "", "samefit")), make("p", "", page.summary)));
showFindings();
if (page.code) section("Recipe", make("div", "panel", make("pre", "scroll", page.code)));
page.grids.filter((grid) => grid.leads).forEach(showGrid);
if (page.cards.length) showCards();
if (page.patterns) showMap(page.patterns, false);
page.maps.forEach((series) => showMap(series, true));
page.trends.forEach(showTrend);
page.grids.filter((grid) => !grid.leads).forEach(showGrid);
document.body.append(make("div", "notes", page.notes.map((note) => make("p", "", note))));
