import { Entry, type Inventory, partKey } from "./inventory.ts";
import type { Knowledge, Ledger, Origin, Upheaval } from "./ledger.ts";
import { isInSchema, type Name, type Part } from "./names.ts";

/** Makes one statement's changes in the inventory, and notes each in the ledger. */
export class Editor {
  readonly inventory: Inventory;
  readonly ledger: Ledger;

  constructor(
    knowledge: Knowledge,
    readonly origin: Origin,
  ) {
    this.inventory = knowledge.inventory;
    this.ledger = knowledge.ledger;
  }

  create({ kind, schema, name }: Name, form?: string): Entry {
    const home = isInSchema(kind) ? (schema ?? this.inventory.currentSchema) : undefined;
    const same = this.inventory.named(name).find((entry) => entry.kind === kind && entry.schema === home);
    // Functions can share a name. Anything else is being replaced, or had gone without our knowing.
    const entry = same && kind !== "function" ? same : this.inventory.add(new Entry(kind, home, name));
    entry.form = form;
    this.redefine(entry);
    return entry;
  }

  redefine({ name }: Pick<Name, "name">): void {
    this.ledger.objects.note([name], this.origin);
  }

  drop(entry: Entry): void {
    this.#withdraw(entry);
    const children = [...entry.children];
    entry.children.clear();
    for (const child of children) this.drop(child);
  }

  move(entry: Entry, schema: string | undefined, name: string): void {
    this.#withdraw(entry);
    this.inventory.add(Object.assign(entry, { schema, name }));
    this.redefine(entry);
    for (const child of entry.children) if (child.isAttachment) child.schema = schema;
  }

  /** Its columns, keys or indexes change, and so do those of its heirs. */
  reshape(entry: Entry, part?: Part): void {
    for (const member of entry.withHeirs()) {
      member.reshapedBy ??= this.origin;
      this.ledger.parts.note([member.name], this.origin);
      if (part?.kind === "column") member.changedColumns.set(part.name, this.origin);
    }
    if (part) this.ledger[part.kind === "enum label" ? "labels" : "parts"].note([part.name], this.origin);
  }

  addPart(entry: Entry, part: Part): void {
    for (const member of entry.withHeirs()) member.parts.add(partKey(part));
    this.reshape(entry, part);
  }

  dropPart(entry: Entry, part: Part): void {
    // An heir that is no partition may have the same part in its own right.
    for (const member of entry.form === "p" ? entry.withHeirs() : [entry]) member.parts.delete(partKey(part));
    this.reshape(entry, part);
    this.upheave("removal");
  }

  suspect(names: Iterable<string>): void {
    this.ledger.suspects.note(names, this.origin);
  }

  upheave(...upheavals: readonly Upheaval[]): void {
    this.ledger.upheavals.note(upheavals, this.origin);
  }

  #withdraw(entry: Entry): void {
    this.inventory.remove(entry);
    this.redefine(entry);
    this.upheave("removal");
    // We can't tell which of several functions with one name was meant.
    const hasTwin = this.inventory.named(entry.name).some((other) => other.kind === "function");
    if (entry.kind === "function" && hasTwin) this.suspect([entry.name]);
  }
}
