import type { Command, Option } from "commander";

const INTRODUCTION = `# Commands and flags

This page is generated from the definitions behind \`--help\`. After changing one, run
\`node_modules/.bin/vitest run --config test/vitest.config.ts test/docs/flags.test.ts --update\`.

The flags of \`afpsql\` itself are accepted before or after any command.`;

/** The text of docs/flags.md. */
export function reference(program: Command): string {
  return `${[INTRODUCTION, ...sectionsOf(program, program.name())].join("\n\n")}\n`;
}

function sectionsOf(command: Command, path: string): string[] {
  const help = command.createHelp();
  const options = command.options.filter((option) => !option.hidden);
  const headingOf = (option: Option): string => option.helpGroupHeading?.replace(/:$/, "") ?? "Flag";
  const operands = command.registeredArguments.map((argument) => [argument.name(), help.argumentDescription(argument)]);
  const usage = command.registeredArguments.map((each) => (each.required ? ` <${each.name()}>` : ` [${each.name()}]`));
  return [
    `## \`${path}${usage.join("")}\``,
    escaped(command.description().replace(/^./, (first) => first.toUpperCase())).replace(/(?<!\.)$/, "."),
    ...table("Argument", operands),
    ...[...new Set(options.map(headingOf))].flatMap((heading) => {
      const group = options.filter((option) => headingOf(option) === heading);
      return table(
        heading,
        group.map((option) => [option.flags, help.optionDescription(option)]),
      );
    }),
    ...examplesOf(command),
    ...command.commands.flatMap((child) => sectionsOf(child, `${path} ${child.name()}`)),
  ];
}

function table(heading: string, rows: readonly (readonly string[])[]): string[] {
  const described = rows.filter(([, meaning]) => meaning);
  const lines = described.map(
    ([term = "", meaning = ""]) => `| \`${term.replaceAll("|", "\\|")}\` | ${escaped(meaning)} |`,
  );
  return lines.length > 0 ? [[`| ${heading} | Meaning |`, "|---|---|", ...lines].join("\n")] : [];
}

const escaped = (text: string): string => text.replace(/[\\|*<$~]/g, "\\$&");

/** Commander gives the text after its help only by writing it. */
function examplesOf(command: Command): string[] {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  const examples = help.split("\nExamples:\n")[1];
  return examples ? [`\`\`\`console\n${examples.replace(/^ {2}/gm, "")}\`\`\``] : [];
}
