// Where in a file a frame or an error belongs.
import { asKnownError, Failure, type SqlError } from "../../protocol/errors.ts";
import type { Location } from "../../protocol/frames.ts";
import type { Piece, Place } from "../split.ts";

export const locationOf = ({ statement, line }: Piece): Location => ({ statement, line });

/** The error with its place in the file. */
export function located(thrown: unknown, piece: Piece): Failure | SqlError {
  const error = asKnownError(thrown);
  if (error instanceof Failure) return error.with(locationOf(piece));
  const { position } = error.fields;
  return error.with({ ...locationOf(piece), at: position ? placeInFile(piece, Number(position)) : undefined });
}

/** The error with its file, line and column. One that has no position is put at the start of its statement. */
export function faultIn(file: string | undefined, piece: Piece, thrown: unknown): Failure | SqlError {
  const error = located(thrown, piece);
  return error.with({ file, at: placeInFile(piece, Number(error.fields.position ?? 1)) });
}

/** Where an error's `position` in a piece lies in its file. */
function placeInFile(piece: Piece, position: number): Place {
  const lines = [...piece.sql]
    .slice(0, position - 1)
    .join("")
    .split("\n");
  const width = [...(lines.at(-1) ?? "")].length;
  return { line: piece.line + lines.length - 1, column: width + (lines.length === 1 ? piece.column : 1) };
}
