// Operators' keys.

import { button } from "../actions.js";
import { href, steady, table, time } from "../parts.js";
import { call, getAll } from "../session.js";
import { html } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

/** @param {Json} reply */
export const keyOutcome = ({ name, key }) => ({ text: `The new key of ${name} is shown this once:`, secret: key });

/** @type {Page} */
export async function keys(view) {
  const { rows, update } = steady(view, "rows", await getAll("keys"));
  const make = {
    right: "manage_admin_keys",
    name: "Make a key",
    subject: "for an operator",
    consequence:
      "A viewer reads all but users' content. Support reads that too, and decides about tasks and pauses. Billing manages tenants and money.",
    fields: { name: { label: "Name" }, role: { label: "Role", choices: ["viewer", "support", "billing", "admin"] } },
    run: (/** @type {Json} */ values) => call("POST", "keys", values),
    outcome: keyOutcome,
  };
  const revoke = (/** @type {Json} */ key) =>
    button(
      {
        right: "manage_admin_keys",
        name: "Revoke",
        subject: `the key ${key.id} of ${key.name}`,
        consequence: "It stops working at once.",
        run: () => call("DELETE", `keys/${key.id}`),
      },
      !key.gone,
    );
  const list = table(
    rows,
    {
      Name: (key) => html`<a href=${href("/activity", { operator: key.name })}>${key.name}</a>`,
      Role: (key) => key.role,
      Key: (key) => html`<code>${key.id}</code>`,
      Made: (key) => time(key.created_at),
      "": revoke,
    },
    "There is only the deployment's own key.",
  );
  return () => html`<div class="row"><h1>Operators' keys</h1>${update}<div class="end">${button(make)}</div></div>
    <section class="card">${list}</section>`;
}
