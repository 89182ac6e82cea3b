// The child process of OnceboxApp. A construct is synchronous, and loading and bundling an app are not.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { zipSync } from "fflate";
import { awsOptionsOf, valueInStage } from "../app/aws-names.ts";
import type { ByStage } from "../app/aws-options.ts";
import { checkApp, lookUp } from "../app/check-app.ts";
import { loopWarnings } from "../app/loops.ts";
import type { AppModel } from "../app/model.ts";
import { describeError, isOnceboxError } from "../core/errors.ts";
import { bundleChecked } from "../deploy/bundle.ts";
import {
  ANSWER_FILE,
  type PlanAnswer,
  type PlannedApp,
  type PlanRequest,
} from "../deploy/cdk/planned.ts";
import { Layout } from "../deploy/plan/layout.ts";
import { resolveTokens, zipOf } from "../deploy/plan/plan.ts";
import { planApp } from "../deploy/plan/plan-app.ts";
import { locateQueue } from "../deploy/plan/queues.ts";
import { locateTable } from "../deploy/plan/storage.ts";
import { loadApp } from "./load-app.ts";

async function planAndBundle(request: PlanRequest): Promise<PlannedApp> {
  const { entry, options, stack, folder, bundles } = request;
  const model = checkApp(await loadApp(entry));
  const plan = planApp(model, options);
  const byName = new Map(plan.stacks.map((one) => [one.name, one]));
  const stacks = stack === undefined ? plan.stacks : [lookUp("stack", byName, stack)];
  for (const planned of stacks.flatMap(({ functions }) => functions)) {
    const zip = bundles ? await bundleChecked(entry, planned, plan.region) : zipSync({});
    writeFileSync(join(folder, zipOf(planned)), zip);
  }

  const layout = new Layout(model, plan.stage, plan.region, options);
  const tables = [...model.tables].map(([name, table]) => [name, locateTable(layout, table).value]);
  const queues = [...model.queues.keys()].map((declared) => {
    const { name, deadLetters } = locateQueue(layout, declared);
    return [declared, { name, deadLetters }];
  });
  return {
    plan: { ...plan, stacks },
    tables: Object.fromEntries(tables),
    queues: Object.fromEntries(queues),
    outbox: layout.names.shared("outbox"),
    permissionsBoundary: layout.settings.permissionsBoundary,
    namesInFile: namesIn(model, options),
    warnings: loopWarnings(model),
  };
}

function namesIn(model: AppModel, { stage, existing = {} }: PlanRequest["options"]) {
  const { tables = {}, bus, key, sources = {} } = existing;
  const { kmsKey } = model.aws;
  const names: Record<string, string | null> = {};
  const add = (prop: string, given: ByStage | undefined) => {
    names[prop] = (given && valueInStage(given, stage)) ?? null;
  };
  for (const name of Object.keys(tables))
    add(`tables.${name}`, awsOptionsOf(model, { kind: "table", name }).existing);
  for (const name of Object.keys(sources))
    add(`sourceBuses.${name}`, awsOptionsOf(model, { kind: "source", name }).bus);
  if (bus) add("bus", model.aws.bus?.existing);
  if (key) add("key", typeof kmsKey === "object" ? kmsKey.existing : undefined);
  return names;
}

const request = (await json(process.stdin)) as PlanRequest;
const answer: PlanAnswer = await planAndBundle(request).catch((error) => ({
  error: {
    code: isOnceboxError(error) ? error.code : "INVALID_APP",
    message: describeError(error),
  },
}));
const text = resolveTokens(JSON.stringify(answer), (kind, resource) =>
  request.tokenForm.replace("KIND RESOURCE", () => `${kind} ${resource}`),
);
writeFileSync(join(request.folder, ANSWER_FILE), text);
// The app may have opened a connection or started a timer.
process.exit(0);
