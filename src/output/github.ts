// GitHub Actions workflow commands, which put a fault on its line in a pull request.
import { encodeJson } from "../protocol/json.ts";
import type { OutputFrame, Renderer } from "./renderer.ts";
import { printable } from "./terminal.ts";
import type { View } from "./view.ts";

export function githubRenderer(views: readonly View[]): Renderer {
  return (frame) => {
    const own = views.map((view) => view.github?.(frame)).find(Boolean);
    return (own ?? githubLines(frame)).map((line) => `${line}\n`).join("");
  };
}

/** An error is an annotation, and any other frame a line of JSON. */
export function githubLines(frame: OutputFrame): string[] {
  switch (frame.code) {
    case "sql_error": {
      const guess = frame.suggestions?.length ? `Did you mean: ${frame.suggestions.join(", ")}` : undefined;
      return [
        annotation("error", frame, `SQLSTATE ${frame.sqlstate}`, [frame.message, frame.detail, frame.hint, guess]),
      ];
    }
    case "error":
      return [annotation("error", frame, frame.error_code, [frame.error, frame.hint])];
    default:
      return [plain(frame)];
  }
}

/** The runner also obeys `##[command]`, anywhere in a line. */
function plain(frame: OutputFrame): string {
  return printable(encodeJson(frame)).replaceAll("##[", "#\\u0023[");
}

export function annotation(level: string, frame: object, title: string, text: readonly (string | undefined)[]): string {
  const { file, line, at } = frame as Pick<OutputFrame & { code: "sql_error" }, "file" | "line" | "at">;
  const place = file === undefined || file === "-" ? {} : { file, line: at?.line ?? line, col: at?.column };
  const properties = Object.entries({ ...place, title })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${escaped(String(value), /[%\r\n:,]/g)}`);
  return `::${level} ${properties.join(",")}::${escaped(text.filter(Boolean).join("\n"), /[%\r\n]/g)}`;
}

function escaped(text: string, special: RegExp): string {
  return printable(text.replace(special, encodeURIComponent));
}
