import { isPlainObject } from "../core/data/json.ts";
import { isStage } from "./aws-names.ts";
import {
  listOf,
  matching,
  nested,
  type Rule,
  required,
  trueOrFalse,
  wholeNumber,
} from "./options.ts";

// These rules check only shapes. Whether AWS accepts a name depends on the stage, so `build` checks names.

export const STACK_NAME = /^[a-z][a-z0-9-]{0,31}$/;

const text = matching(/^./s, "text");
const isText = (value: unknown) => typeof value === "string";
const resource = {
  name: text,
  stack: matching(STACK_NAME, 'up to 32 small letters, digits and "-"'),
};
const queueNames = { name: text, parameter: text, deadLetterQueue: text, rule: text };
const environment: Rule = {
  wanted: "an object of strings",
  test: (value) => isPlainObject(value) && Object.values(value).every(isText),
};
const allMatch = (value: unknown, pattern: RegExp) =>
  Array.isArray(value) &&
  value.length > 0 &&
  value.every((item) => isText(item) && pattern.test(item));
const grants = listOf(
  '{ actions, resources }, with actions such as "ses:SendEmail", and ARNs or "*" for resources',
  (grant) =>
    isPlainObject(grant) &&
    Object.keys(grant).length === 2 &&
    allMatch(grant.actions, /^[\w-]+:[\w*?]+$/) &&
    allMatch(grant.resources, /^(\*|arn(:[^:]*){5}.*)$/),
);
const lambda = { ...resource, role: text, memoryMb: wholeNumber(128, 10_240), environment, grants };
const ifMissing = matching(/^(retry|skip)$/, '"retry" or "skip"');
const SHARED = ["outbox", "processed", "relay", "sweeper", "bus", "api", "bodies"];

const byStage = (wanted: string): Rule => ({
  wanted: `${wanted}, or an object with one for each stage`,
  test: (value) =>
    text.test(value) ||
    (isPlainObject(value) &&
      allMatch(Object.values(value), /^./s) &&
      Object.keys(value).every(isStage)),
});
const existingKey = byStage("a key's id or ARN");
const ids = (prefix: string, most: number): Rule => ({
  wanted: `a list of 1 to ${most} ids that start with "${prefix}-"`,
  required: true,
  test: (value) =>
    allMatch(value, new RegExp(`^${prefix}-\\w+$`)) && (value as unknown[]).length <= most,
});
/** The only periods that CloudWatch Logs accepts. */
const LOG_DAYS = [
  1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288,
  3653,
];

export const SETTINGS_RULES = {
  tags: environment,
  permissionsBoundary: matching(
    /^(arn:[\w-]+:iam::(\d{12}|aws):policy\/)?[\w+=,.@/-]+$/,
    "the name or ARN of a managed policy",
  ),
  vpc: {
    ...nested({ subnetIds: ids("subnet", 16), securityGroupIds: ids("sg", 5) }),
    wanted: "{ subnetIds, securityGroupIds }, or false",
    test: (value) => value === false || isPlainObject(value),
  },
  layers: listOf("ARNs of layers, each with its version", (layer) =>
    allMatch([layer], /^arn:[\w-]+:lambda:[\w-]+:\d{12}:layer:[\w-]+:\d+$/),
  ),
  external: listOf('names of packages, such as "sharp" or "@aws-sdk/*"', (name) =>
    allMatch([name], /^(@[\w.-]+\/(\*|[\w.-]+\*?)|\w[\w.-]*\*?)$/),
  ),
  architecture: matching(/^(x86_64|arm64)$/, '"x86_64" or "arm64"'),
  logRetentionDays: {
    wanted: `one of ${LOG_DAYS.join(", ")}`,
    test: (value) => LOG_DAYS.includes(value as number),
  },
  protect: trueOrFalse,
  ruleWaitSeconds: wholeNumber(0, 600),
} satisfies Record<string, Rule>;

const stages: Rule = {
  wanted: 'an object of settings by stage. A stage has up to 20 small letters, digits and "-"',
  test: (value) => isPlainObject(value) && Object.keys(value).every(isStage),
};

/** The rule of an app's `aws`, with a field for each stage that `aws` names. */
export function appAwsRule(aws: unknown): Rule {
  const named = Object.keys(Object(Object(aws).stages));
  return nested({
    ...SETTINGS_RULES,
    stages: {
      ...stages,
      fields: Object.fromEntries(named.map((stage) => [stage, nested(SETTINGS_RULES)])),
    },
    bus: nested({ existing: required(byStage("a bus's name or ARN")) }),
    region: text,
    prefix: { wanted: "text", test: isText },
    kmsKey: {
      ...nested({ existing: required(existingKey) }),
      wanted: "the alias of a key to create, or { existing }",
      test: (value) => text.test(value) || isPlainObject(value),
    },
    alarms: {
      ...nested({ topicArn: text }),
      wanted: "false, or { topicArn }",
      test: (value) => value === false || isPlainObject(value),
    },
    names: nested(Object.fromEntries(SHARED.map((name) => [name, text]))),
    outboxStack: resource.stack,
    apiStage: text,
    apiParameter: text,
  });
}

/** Undefined is refused too, since JSON would drop it, and the pattern would then match more. */
function isPattern(value: unknown): boolean {
  const isList = (item: unknown) =>
    Array.isArray(item) && item.length > 0 && !item.includes(undefined);
  const fields = isPlainObject(value) ? Object.values(value) : [];
  return fields.length > 0 && fields.every((field) => isList(field) || isPattern(field));
}

export const AWS_RULES = {
  table: nested({
    ...resource,
    parameter: text,
    existing: byStage("a table's name or ARN"),
    kmsKey: existingKey,
  }),
  source: nested({
    bus: byStage("a bus's name or ARN"),
    pattern: required({
      wanted: 'an EventBridge pattern, whose values are lists, such as { source: ["aws.s3"] }',
      test: isPattern,
    }),
  }),
  event: nested({}),
  secret: nested({ parameter: text }),
  command: nested(lambda),
  queue: nested({ ...resource, ...queueNames }),
  consumer: nested({
    ...lambda,
    ifMissing,
    batchSize: wholeNumber(1, 10),
    queue: nested(queueNames),
  }),
  webhook: nested({ ...lambda, ifMissing }),
};
