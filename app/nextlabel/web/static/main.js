// Signing in, and the page for each address: #/ or #/<project id>/<page>.
import { get, list, token } from "./api.js";
import { button, card, field, fill, form, h, hint, link, say } from "./dom.js";
import { labelling } from "./label/page.js";
import { data } from "./pages/data.js";
import { overview } from "./pages/overview.js";
import { projects } from "./pages/projects.js";
import { selecting } from "./pages/select.js";
import { team } from "./pages/team.js";

const ROLES = ["annotator", "reviewer", "manager"];
const PAGES = {
  overview: ["Overview", "manager", overview],
  data: ["Data", "manager", data],
  select: ["Select", "manager", selecting],
  label: ["Label", "annotator", (view) => labelling(view, false)],
  review: ["Review", "reviewer", (view) => labelling(view, true)],
  team: ["Team", "manager", team],
};
const [header, main] = ["header", "main"].map((tag) => document.querySelector(tag));
const brand = () => h("a.brand", { href: "#/" }, "nextlabel");
let leaving = new AbortController();

function signIn() {
  const enter = (values) => {
    token.set(values.get("token").replace(/[^!-~]/g, ""));
    return show();
  };
  fill(header, brand());
  fill(main, h("section.narrow", h("h2", "Sign in"),
    form("Sign in", enter, field("Token", "token", { type: "password", required: true })),
    hint("Ask an admin for a token. The first one is in the file ", h("code", "admin-token"), " in the service's data folder.")));
  main.querySelector("input").focus();
}

async function build(signal) {
  const [me, all] = await Promise.all([get("/me"), list("/projects")]);
  const [, id, asked] = location.hash.split("/"), project = all.find((each) => String(each.id) === id);
  const rank = ROLES.indexOf(me.admin ? "manager" : me.roles[id]);
  const allowed = Object.keys(PAGES).filter((name) => project && ROLES.indexOf(PAGES[name][1]) <= rank);
  const current = allowed.includes(asked) ? asked : allowed[0];
  const view = { me, all, project, path: `/projects/${id}`, to: (name) => `#/${id}/${name}`, signal, refresh: show };
  const content = await (current ? PAGES[current][2] : projects)(view);
  const tabs = allowed.map((name) => h("a", { href: view.to(name), ariaCurrent: name === current ? "page" : null }, PAGES[name][0]));
  const signOut = () => (leaving.abort(), token.set(null), show());
  return [[brand(), project && h("b", project.name), tabs, h("span.end.quiet", me.name), button("Sign out", signOut)], content];
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  say("");
  if (!token.get()) return signIn();
  try {
    const [top, content] = await build(signal);
    if (!signal.aborted) fill(header, top), fill(main, content);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) return token.set(null), signIn(), say(error.message);
    fill(main, card(12, "This page could not be loaded", h("p.bad", error.message), button("Try again", show), " or ", link("#/", "see all projects")));
  }
}

addEventListener("hashchange", show);
addEventListener("pagehide", () => leaving.abort());
addEventListener("pageshow", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
