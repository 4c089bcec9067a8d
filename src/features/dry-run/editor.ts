import { type Inventory, InventoryEntry, partKey } from "./inventory.ts";
import { isInSchema, type ObjectName, type Part } from "./names.ts";
import type { Knowledge, PendingChanges, UntrackedChange } from "./pending-changes.ts";
import type { StatementOrigin } from "./statement-origin.ts";

/** Makes one statement's changes in the inventory, and notes each as pending. */
export class Editor {
  readonly inventory: Inventory;
  readonly pending: PendingChanges;

  constructor(
    knowledge: Knowledge,
    readonly origin: StatementOrigin,
  ) {
    this.inventory = knowledge.inventory;
    this.pending = knowledge.pending;
  }

  create({ kind, schema, name }: ObjectName, form?: string): InventoryEntry {
    const home = isInSchema(kind) ? (schema ?? this.inventory.currentSchema) : undefined;
    const same = this.inventory.named(name).find((entry) => entry.kind === kind && entry.schema === home);
    // Functions can share a name. Anything else is being replaced, or had gone without our knowing.
    const entry = same && kind !== "function" ? same : this.inventory.add(new InventoryEntry(kind, home, name));
    entry.form = form;
    this.redefine(entry);
    return entry;
  }

  redefine({ name }: Pick<ObjectName, "name">): void {
    this.pending.objects.note([name], this.origin);
  }

  drop(entry: InventoryEntry): void {
    this.#withdraw(entry);
    const children = [...entry.children];
    entry.children.clear();
    for (const child of children) this.drop(child);
  }

  move(entry: InventoryEntry, schema: string | undefined, name: string): void {
    this.#withdraw(entry);
    if (name !== entry.name) this.pending.renamed.set(entry.name, name);
    this.inventory.add(Object.assign(entry, { schema, name }));
    this.redefine(entry);
    for (const child of entry.children) if (child.isAttachment) child.schema = schema;
  }

  /** Its columns, keys or indexes change, and so do those of its heirs. */
  reshape(entry: InventoryEntry, part?: Part): void {
    for (const member of entry.withHeirs()) {
      member.reshapedBy ??= this.origin;
      this.pending.parts.note([member.name], this.origin);
      if (part?.kind === "column") member.changedColumns.set(part.name, this.origin);
    }
    if (part) this.pending[part.kind === "enum label" ? "labels" : "parts"].note([part.name], this.origin);
  }

  addPart(entry: InventoryEntry, part: Part): void {
    for (const member of entry.withHeirs()) member.parts.add(partKey(part));
    this.reshape(entry, part);
  }

  dropPart(entry: InventoryEntry, part: Part): void {
    // An heir that is no partition may have the same part in its own right.
    for (const member of entry.form === "p" ? entry.withHeirs() : [entry]) member.parts.delete(partKey(part));
    this.reshape(entry, part);
    this.noteUntracked("removal");
  }

  suspect(names: Iterable<string>): void {
    this.pending.suspects.note(names, this.origin);
  }

  noteUntracked(...untracked: readonly UntrackedChange[]): void {
    this.pending.untracked.note(untracked, this.origin);
  }

  #withdraw(entry: InventoryEntry): void {
    this.inventory.remove(entry);
    this.redefine(entry);
    this.noteUntracked("removal");
    // We can't tell which of several functions with one name was meant.
    const hasTwin = this.inventory.named(entry.name).some((other) => other.kind === "function");
    if (entry.kind === "function" && hasTwin) this.suspect([entry.name]);
  }
}
