import { setImmediate } from "node:timers/promises";

/** Does the client's `work` while the server is busy with `request`. Neither is left running if the other fails. */
export async function alongside<T>(request: Promise<T>, work: () => Promise<unknown>): Promise<T> {
  const working = setImmediate().then(work);
  await Promise.allSettled([request, working]);
  await working;
  return request;
}
