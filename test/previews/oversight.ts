// Triggers, policies and approvals for tests of what an apply really writes.
import { join } from "node:path";
import { FolderStore } from "../../src/proposals/store/folder.ts";
import { home, tempFile } from "../support/afpsql.ts";

/** `when` is what CREATE TRIGGER takes before FOR EACH ROW. */
export const trigger = (name, when, body, { each = "row", options = "" } = {}) => `
  create function ${name}() returns trigger language plpgsql ${options} as $$ begin ${body}; end $$;
  create trigger ${name} ${when} for each ${each} execute function ${name}();`;

/** Each rule is the source of an expression over `effect` that gives a decision. */
export function policyOf(rules) {
  const entries = Object.entries(rules).map(
    ([operation, source]) =>
      `"postgres.${operation}": ({ effect }) => ({ decision: ${source}, because: effect.table })`,
  );
  return { policy: tempFile("policy.js", `export default { ${entries} }`) };
}

/** What `afpsql approve` records once a person has agreed. */
export function approve({ proposal }) {
  const store = new FolderStore(join(home, ".local/state/afpsql"));
  return store.put("approval", {
    id: proposal,
    approved_by: "tester",
    reason: "seen",
    approved_at: new Date().toISOString(),
  });
}

export const storedProposal = ({ proposal }) =>
  new FolderStore(join(home, ".local/state/afpsql")).get("proposal", proposal);

/** What a frame's effect says that triggers wrote, as lines of "table operation count". */
export const byTriggers = ({ effect }) =>
  effect.cascades
    .filter(({ action }) => action === "trigger")
    .map(({ table, operation, row_count, unseen }) =>
      [table.replace("public.", ""), operation, row_count, ...(unseen ? ["unseen"] : [])].join(" "),
    );
