import { setTimeout as sleep } from "node:timers/promises";
import type { Measure, Run, Size } from "../harness/measure.ts";
import { payment } from "../workload.ts";
import { sendAll, signedRequest } from "./load-generator.ts";
import { serve } from "./oncebox-cli.ts";

const EVENTS = 100;

export function idle(size: Size): Measure {
  async function oncebox(run: Run) {
    const server = await serve(run);
    await sendAll(
      server.url,
      Array.from({ length: EVENTS }, (_, index) => signedRequest(payment(index))),
    );
    await server.handled(EVENTS);
    await sleep(size(1000, 100));
    const before = await server.usage();
    // V8 shrinks its heap once, 8 to 25 s in. A shorter time would include that only by chance.
    await sleep(size(60_000, 300));
    const after = await server.finish(EVENTS);
    return { percent: ((after.cpuMs - before.cpuMs) / (after.nowMs - before.nowMs)) * 100 };
  }
  return {
    rounds: 1,
    contestants: { oncebox },
    figures: (series) => [
      {
        title: "An idle server",
        unit: "% of a core",
        ours: series("oncebox", "percent"),
        target: { is: "below", value: 1 },
      },
    ],
  };
}
