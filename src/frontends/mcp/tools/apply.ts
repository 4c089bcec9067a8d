import { z } from "zod";
import { answerOf, ask, canAsk } from "../../../features/previews/elicit.ts";
import { Failure } from "../../../protocol/errors.ts";
import type { Frame } from "../../../protocol/frames.ts";
import { defineTool, type Question, storedId, WRITES } from "./tool.ts";

export const apply = defineTool({
  name: "apply",
  description: "Write exactly the rows of a proposal, or nothing. Check its effect first. Gives a receipt.",
  annotations: { ...WRITES, idempotentHint: true },
  input: z.strictObject({ proposal: storedId }),
  isOffered: (source) => source.writePermission !== undefined,

  async call({ proposal: given }, source, call): Promise<Frame | Question> {
    const { writePermission: permission, terms } = source;
    if (!permission) throw new Failure("invalid_request", "the operator has given no write permission here");

    const askAbout = async (id: string, from?: number): Promise<Frame | Question> => {
      const review = await source.run({ code: "review", proposal: id }, call.signal);
      return review.code === "review" ? ask(given, review, from) : review;
    };
    const answer = answerOf(call, given);
    const proposal = answer?.proposal ?? given;
    if (answer?.choice === "read") return askAbout(proposal, answer.from);
    if (answer?.choice === "decline") {
      throw new Failure("approval_required", "the person did not approve this write", {
        proposal,
        hint: "Nothing was written. Ask them what they want instead.",
      });
    }
    if (answer) {
      const approval = await source.run(
        { code: "approve", proposal, ...answer.approval, options: { permission } },
        call.signal,
      );
      if (approval.code !== "approval") return approval;
    }

    const { policy, environment } = terms;
    const frame = await source.run(
      { code: "apply", proposal, policy, environment, options: { permission } },
      call.signal,
    );
    if (frame.code !== "error" || frame.error_code !== "approval_required") return frame;
    return answer || !canAsk(call) ? frame : askAbout(String(frame.proposal));
  },
});
