// Every command reaches every front end that it doesn't leave out, with every input. Requests stop at the session queue.
import { readdirSync, readFileSync } from "node:fs";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { isOn, wordsOf } from "../../src/core/command.ts";
import { flagOf } from "../../src/core/inputs.ts";
import { OPTION_INPUTS } from "../../src/core/options.ts";
import { SessionQueue } from "../../src/core/session-queue.ts";
import { COMMANDS } from "../../src/features/commands.ts";
import { everything } from "../../src/frontends/cli/argv.ts";
import { Cli } from "../../src/frontends/cli/cli.ts";
import { buildProgram } from "../../src/frontends/cli/program.ts";
import { DEFAULT_COMMAND } from "../../src/frontends/cli/root.ts";
import { addSubcommands } from "../../src/frontends/cli/subcommands.ts";
import { Client } from "../../src/frontends/library/client.ts";
import { commandMethods } from "../../src/frontends/library/methods.ts";
import { ArgumentReader } from "../../src/frontends/mcp/arguments.ts";
import { DataSource } from "../../src/frontends/mcp/source.ts";
import { TOOLS } from "../../src/frontends/mcp/tools.ts";
import { localOrigin } from "../../src/frontends/origin.ts";
import { messageOf } from "../../src/frontends/pipe/messages.ts";
import { FLAG_NAMES } from "../../src/protocol/connection-flags.ts";
import { tempFile } from "../support/afpsql.ts";

vi.mock("../../src/frontends/cli/shutdown.ts", () => ({ Shutdown: class {} }));
globalThis.AFPSQL_VERSION = "";
process.stdout.setMaxListeners(0);

const FILE = tempFile("some.sql", "select 2");
const origin = localOrigin({ frontEnd: "pipe" });
let run;
beforeEach(() => {
  run = vi.spyOn(SessionQueue.prototype, "run").mockResolvedValue({ code: "done" });
});
afterEach(() => vi.restoreAllMocks());
const lastRequest = () => run.mock.lastCall[0];

/** A value that is not the input's default. */
function sampleOf(name, { kind, choices, least = 0 }) {
  const samples = {
    flag: true,
    count: least + 7,
    choice: choices?.at(-1),
    list: ["a", "b"],
    params: ["p"],
    named: { a: "b" },
    files: FILE,
    serial: "12",
  };
  return samples[kind] ?? `some_${name}`;
}

/** Each sends a command with these fields, and resolves with its request. */
const FRONT_ENDS = {
  async cli(command, fields, declared) {
    const words =
      command === DEFAULT_COMMAND ? [] : command.modeOf ? [flagOf(command.name)] : wordsOf(command).split(" ");
    const { positional = [] } = command;
    const flags = Object.entries(fields)
      .filter(([name]) => !positional.includes(name))
      .flatMap(([name, value]) =>
        (declared[name]?.kind === "named" ? ["a=b"] : [value].flat()).flatMap((each) => [
          flagOf(name, declared[name]),
          ...(each === true ? [] : [`${each}`]),
        ]),
      );
    const cli = new Cli(false);
    const program = buildProgram(cli, everything);
    addSubcommands(program, cli, everything);
    await program.parseAsync([...words, ...positional.flatMap((name) => fields[name] ?? []), ...flags], {
      from: "user",
    });
    return lastRequest();
  },
  async pipe({ group, name }, fields) {
    return messageOf({ id: "1", ...(group ? { code: group.name, action: name } : { code: name }), ...fields }, origin);
  },
  async library({ group, name, inputs = {}, positional = [] }, fields) {
    const operands = group ? [] : "sql_file" in inputs ? ["sql", "params"] : positional;
    const options = Object.fromEntries(Object.entries(fields).filter(([key]) => !operands.includes(key)));
    const args = group ? [name] : operands.map((key) => fields[key]);
    await commandMethods(new Client({}, {}))[group?.name ?? name](...args, options);
    return lastRequest();
  },
  async mcp(command, { sql_file, ...fields }, declared) {
    const tool = TOOLS.find(({ commands }) => commands.includes(command));
    const isOwn = (name) => command.inputs?.[name]?.operator;
    const pick = (wanted) => Object.fromEntries(Object.entries(fields).filter(([name]) => !!isOwn(name) === wanted));
    const given = { ...pick(false), ...(sql_file && { [declared.sql_file.inline]: "select 2" }) };
    if (command.group) given.action = command.name;
    else if (command.tool?.argumentOf) {
      given[command.name] = given[command.positional[0]];
      delete given[command.positional[0]];
    } else if (tool.name !== command.name) given[command.name] = true;
    const source = new DataSource("default", {}, { options: {}, inputs: pick(true), files: "." }, { origin });
    source.writePermission = "write";
    await source.call((_, request) => run(request), tool, new ArgumentReader(TOOLS).read(tool, given).fields, {});
    return lastRequest();
  },
};

describe.each(Object.entries(FRONT_ENDS))("%s", (frontEnd, send) => {
  const offered = COMMANDS.filter((command) => isOn(frontEnd, command));
  const inputsOf = (command) => Object.entries(command.inputs ?? {}).filter(([, input]) => isOn(frontEnd, input));
  const samplesOf = (inputs) => Object.fromEntries(inputs.map(([name, input]) => [name, sampleOf(name, input)]));
  const everyInput = Object.fromEntries(offered.flatMap(inputsOf));

  test.each(offered.map((command) => [wordsOf(command), command]))(
    "%s gets each of its inputs, and refuses any other",
    async (_, command) => {
      const inputs = inputsOf(command);
      const needed = samplesOf(inputs.filter(([, { required, or }]) => required || or));
      // The command line turns a parameter's file into that parameter.
      for (const [name, input] of [[], ...inputs.filter(([name]) => name !== "param_file")]) {
        const fields = { ...needed, ...(name && { [name]: sampleOf(name, input) }) };
        for (const [other, { or }] of inputs) if (name && or === name) delete fields[other];
        const request = await send(command, fields, command.inputs);
        expect(request.command).toBe(command);
        if (name)
          expect(request.inputs, name).toMatchObject({
            [name]: input.kind === "files" ? [{ text: "select 2" }] : fields[name],
          });
      }

      const isMode = (name) =>
        COMMANDS.some((mode) => mode.name === name && mode.modeOf && [mode.modeOf, mode.name].includes(command.name));
      const foreign = Object.entries(everyInput).filter(
        ([name]) =>
          !(name in (command.inputs ?? {}) || name in OPTION_INPUTS || FLAG_NAMES.includes(name) || isMode(name)),
      );
      for (const [name, input] of foreign) {
        const sent = send(command, { ...needed, [name]: sampleOf(name, input) }, { ...everyInput, ...command.inputs });
        await expect(sent, name).rejects.toThrow();
      }
    },
  );
});

test("no front end names an input of a feature", () => {
  const names = new Set(
    COMMANDS.filter((command) => isOn("pipe", command) || isOn("cli", command)).flatMap(({ inputs = {} }) =>
      Object.keys(inputs),
    ),
  );
  // Those of one word are also plain English, and every front end knows how SQL is given.
  const telling = [...names].filter(
    (name) => name.includes("_") && !["sql_file", "param_file", "dry_run", "read_only"].includes(name),
  );
  const spelt = new RegExp(`\\b(${telling.flatMap((name) => [name, name.replaceAll("_", "-")]).join("|")})\\b`);
  const files = readdirSync("src/frontends", { recursive: true }).filter((file) => file.endsWith(".ts"));
  expect(
    files.filter((file) => spelt.test(readFileSync(`src/frontends/${file}`, "utf8").replace(/inline.max.rows/g, ""))),
  ).toEqual([]);
});
