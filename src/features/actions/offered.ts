// The actions that a request can choose from.

import type { Action } from "../../actions/action.ts";
import type { Actions } from "../../actions/file.ts";
import { loadActions } from "../../actions/load.ts";
import { meantAmong } from "../../catalog/nearest.ts";
import type { Destination } from "../../connect/target.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, flag } from "../../protocol/hint.ts";

export async function offeredActions(destination: Destination): Promise<Actions> {
  if (destination.actions) return loadActions(destination);
  throw new Failure("invalid_request", "this connection has no actions", {
    hint: advice`Name their file with ${flag("actions", "FILE")}, or with the key actions in a profile.`,
  });
}

export async function actionNamed(name: string, destination: Destination): Promise<Action> {
  const actions = await offeredActions(destination);
  const action = actions.get(name);
  if (action) return action;
  const [names, shown] = [[...actions.keys()], name.slice(0, 60)];
  const meant = meantAmong(shown, names);
  throw new Failure("invalid_request", `there is no action ${JSON.stringify(shown)}`, {
    hint: meant ? `Did you mean ${meant}?` : `There are: ${names.join(", ") || "none"}.`,
  });
}
