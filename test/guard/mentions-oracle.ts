import { mentionsIn } from "../../src/reach/mentions.ts";
import { tokensOf } from "../../src/sql/lexer.ts";
import { nodesOf } from "../../src/sql/parser.ts";

const lastOf = (names) => names.at(-1).String.sval;

/** What PostgreSQL's grammar finds in the statement, and the guard's reading of its tokens doesn't. */
export function missedIn(sql, tree) {
  const [{ relations, calls, operators, types }] = mentionsIn(tokensOf(sql), "sql");
  const has = (mentions, name) => mentions.some((mention) => mention.name.startsWith(name));
  const nodes = [...nodesOf(tree)];
  const queries = nodes.flatMap((node) => node.ctename ?? []);
  const aliases = nodes.flatMap((node) => node.lockedRels ?? []).map(({ RangeVar }) => RangeVar);
  const missed = [];
  for (const node of nodes) {
    const { relname, FuncCall: call, A_Expr: operation, names } = node;
    if (relname && !queries.includes(relname) && !aliases.includes(node) && !has(relations, relname))
      missed.push(relname);
    if (call?.funcformat === "COERCE_EXPLICIT_CALL" && call.funcname[0].String.sval !== "pg_catalog") {
      const isAggregate = call.agg_order || call.agg_star;
      const fitting = calls.filter(({ literals }) => isAggregate || literals.length === (call.args?.length ?? 0));
      if (!has(fitting, lastOf(call.funcname))) missed.push(`${lastOf(call.funcname)}()`);
    }
    const symbol = operation && lastOf(operation.name);
    if (symbol && !/BETWEEN/.test(symbol) && !operators.some(({ name }) => name === symbol)) missed.push(symbol);
    if ("typemod" in node && names[0].String.sval !== "pg_catalog" && !has(types, lastOf(names)))
      missed.push(`::${lastOf(names)}`);
  }
  return missed;
}
