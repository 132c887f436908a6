// Building pages. Strings only ever become text nodes, so users' text cannot become markup.

export function h(spec, ...children) {
  const [tag, ...classes] = spec.split("."), element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export function say(text) {
  Object.assign(document.getElementById("message"), { textContent: text, hidden: !text });
}

export const guarded = (action) => async (...values) => {
  try {
    return await action(...values);
  } catch (error) {
    say(error.message);
  }
};

// Refuses a second click until the first is done, and shows what went wrong.
function once(action) {
  let busy = false;
  return guarded(async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    say("");
    try {
      await action(event);
    } finally {
      busy = false;
    }
  });
}

export const card = (width, title, ...children) => h(`section.w${width}`, title && h("h2", title), children);
export const hint = (...text) => h("p.quiet", text);
export const link = (href, text) => h("a", { href }, text);
export const button = (text, action, style = "") => h(`button${style}`, { type: "button", onclick: once(action) }, text);
export const field = (text, name, options = {}) => h("label", text, h("input", { name, ...options }));
export const number = (text, name, value, options = {}) =>
  field(text, name, { type: "number", step: "any", min: 0, value: value ?? "", ...options });
export const choice = (text, name, options, settings = {}) =>
  h("label", text, h("select", { name, ...settings }, Object.entries(options).map(([value, label]) => h("option", { value }, label))));

export const form = (submit, action, ...fields) =>
  h("form", { onsubmit: once((event) => action(new FormData(event.target), event.target)) }, fields, h("button.primary", submit));

export function table(columns, rows, whenEmpty) {
  if (!rows.length) return hint(whenEmpty);
  const cells = Object.values(columns);
  return h("div.scroll", h("table",
    h("thead", h("tr", Object.keys(columns).map((name) => h("th", name)))),
    h("tbody", rows.map((row) => h("tr", cells.map((cell) => h("td", cell(row)))))),
  ));
}

export const figure = (value, digits = 0) =>
  value == null ? "–" : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const percent = (share) => (share == null ? "–" : `${figure(100 * share)}%`);
export const words = (name) => name.replaceAll("_", " ");

// Repeats until the visitor leaves the page.
export function every(seconds, signal, action) {
  if (signal.aborted) return;
  const timer = setInterval(guarded(action), 1000 * seconds);
  signal.addEventListener("abort", () => clearInterval(timer));
}
