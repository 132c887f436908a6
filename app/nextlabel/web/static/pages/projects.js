import { post } from "../api.js";
import { card, choice, field, form, hint, link, table } from "../dom.js";

const KINDS = { point_cloud: "Point clouds", image: "Camera frames" };

export function projects({ me, all }) {
  const create = async (values) => {
    const classes = values.get("classes").split(",").map((name) => name.trim()).filter(Boolean);
    const project = await post("/projects", { name: values.get("name"), kind: values.get("kind"), classes });
    location.hash = `#/${project.id}/data`;
  };
  const columns = { Name: (each) => link(`#/${each.id}`, each.name), Kind: (each) => KINDS[each.kind], Classes: (each) => each.classes.join(", ") };
  return [
    card(me.admin ? 8 : 12, "Projects", table(columns, all, me.admin ? "None yet. Create the first one here." : "You are in no project yet. Ask a manager to add you.")),
    me.admin && card(4, "New project",
      form("Create project", create, field("Name", "name", { required: true }), choice("Kind", "kind", KINDS),
        field("Classes", "classes", { required: true, placeholder: "car, van, person" })),
      hint("Separate classes with commas.")),
  ];
}
