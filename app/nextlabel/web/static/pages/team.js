import { call, get, list, post } from "../api.js";
import { button, card, choice, field, figure, fill, form, h, hint, number, percent, table } from "../dom.js";

const ROLES = { annotator: "Annotator", reviewer: "Reviewer", manager: "Manager" };

export async function team({ path, me }) {
  const [project, report] = await Promise.all([get(path), get(`${path}/reports/annotators`)]);
  const [members, news, saved] = [h("div"), h("p", { role: "status" }), h("p.quiet", { role: "status" })];

  async function showMembers() {
    const remove = (member) => async () => (await call("DELETE", `${path}/members/${member.user.id}`), showMembers());
    const columns = { Name: (each) => each.user.name, Role: (each) => ROLES[each.role], "": (each) => button("Remove", remove(each)) };
    fill(members, table(columns, await list(`${path}/members`), "No members yet. Admins can work here without being one."));
  }

  async function add(values, element) {
    const name = values.get("user").trim();
    if (me.admin && !(await list("/users")).some((user) => user.name === name)) {
      const { token } = await post("/tokens", { name: "sign-in", user_id: (await post("/users", { name })).id });
      fill(news, `Give ${name} this token. It is not shown again: `, h("code", token));
    }
    await post(`${path}/members`, { user: name, role: values.get("role") });
    element.reset();
    await showMembers();
  }

  async function save(values) {
    const amount = (name) => (values.get(name) === "" ? null : Number(values.get(name)));
    await call("PATCH", path, {
      budget: amount("budget"),
      cost: { per_item: amount("per_item"), per_box: amount("per_box") },
      quality: { review_share: amount("review") / 100, double_share: amount("double") / 100 },
      instructions: values.get("instructions"),
    });
    fill(saved, "Saved. Rates apply to later work, and shares to later rounds.");
  }

  await showMembers();
  const work = {
    Name: (each) => each.name, Items: (each) => figure(each.items), Boxes: (each) => figure(each.boxes), Reviews: (each) => figure(each.reviews),
    "Active minutes": (each) => figure(each.active_seconds && each.active_seconds / 60, 1),
    Rejected: (each) => percent(each.rejection_rate), Agreement: (each) => percent(each.agreement), [`Earned, ${report.currency}`]: (each) => figure(each.earned, 2),
  };
  return [
    card(12, "Work", table(work, report.annotators, "No one has answered a task yet.")),
    card(6, "Members", members, form("Add or change", add, field("User", "user", { required: true }), choice("Role", "role", ROLES)), news,
      hint(me.admin ? "A new name makes a new user, with a token." : "An admin must create the user first.")),
    card(6, "Settings", form("Save", save,
      number("Rate an item", "per_item", project.cost.per_item, { required: true }), number("Rate a box", "per_box", project.cost.per_box, { required: true }),
      number("Budget", "budget", project.budget, { placeholder: "No cap" }),
      number("Reviewed, %", "review", 100 * project.quality.review_share, { max: 100 }), number("Labelled twice, %", "double", 100 * project.quality.double_share, { max: 100 }),
      h("label.whole", "Instructions", h("textarea", { name: "instructions", rows: 4, value: project.instructions }))), saved),
  ];
}
