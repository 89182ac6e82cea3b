import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import {
  type aws_dynamodb as dynamodb,
  type aws_events as events,
  type IResource,
  type aws_kms as kms,
  RemovalPolicy,
  type Stack,
  type aws_sns as sns,
  Token,
} from "aws-cdk-lib";
import { partitionOf } from "../../app/aws-names.ts";
import type { AwsSettings } from "../../app/aws-options.ts";
import { SETTINGS_RULES } from "../../app/aws-rules.ts";
import {
  checkOptions,
  invalidApp,
  nested,
  type Rule,
  someText,
  trueOrFalse,
} from "../../app/options.ts";
import { isPlainObject } from "../../core/data/json.ts";
import type { PlanRequest } from "./planned.ts";
import { ANY_REGION } from "./render/values.ts";

export interface OnceboxAppProps {
  /** The app's file: a path from the working directory, or a `file:` URL. */
  readonly entry: string | URL;
  /** Goes before every name, so that stages can share an account. */
  readonly stage?: string;
  /** Existing tables, by the name of their declarations. */
  readonly tables?: Readonly<Record<string, dynamodb.ITable>>;
  /** An existing bus, in place of a new one. */
  readonly bus?: events.IEventBus;
  /** The bus of each `app.source`, by the source's name. */
  readonly sourceBuses?: Readonly<Record<string, events.IEventBus>>;
  /** An existing customer-managed key that encrypts everything. */
  readonly key?: kms.IKey;
  /** Each replaces the app's own, but tags are merged. Tags, the boundary, the VPC and layers may be tokens. */
  readonly settings?: AwsSettings;
  /** The topic that alarms notify. */
  readonly alarmTopic?: sns.ITopic;
  /** `false` leaves the alarms out. */
  readonly alarms?: boolean;
  /** Makes only the declarations with this `aws.stack`. Default: the whole app. */
  readonly stack?: string;
  /** For a table, queue, bucket or key that leaves the stack. Default RETAIN. */
  readonly removalPolicy?: RemovalPolicy;
}

const having = (property: string, wanted: string): Rule => ({
  wanted,
  test: (value) => typeof Object(value)[property] === "string",
});
const byName = (each: Rule): Rule => ({
  wanted: `an object with ${each.wanted} for each declaration's name`,
  test: (value) => isPlainObject(value) && Object.values(value).every(each.test),
});
const eventBus = having("eventBusArn", "an IEventBus");
/** A token has no value yet that a rule could check. */
const unlessToken = (rule: Rule): Rule => ({
  ...rule,
  test: (value) => [value, ...[value].flat()].some(Token.isUnresolved) || rule.test(value),
  fields: rule.fields && mapValues(rule.fields, unlessToken),
});

// The plan only passes these on. It needs the values of the other settings.
const { permissionsBoundary, vpc, layers } = SETTINGS_RULES;

const RULES: Record<keyof OnceboxAppProps, Rule> = {
  entry: {
    wanted: "the path of the app's file",
    required: true,
    test: (value) => someText.test(value) || (value instanceof URL && value.protocol === "file:"),
  },
  stage: {
    wanted: "text that is known at synthesis, since it is part of every name",
    test: (value) => someText.test(value) && !Token.isUnresolved(value),
  },
  tables: byName(having("tableArn", "an ITable")),
  bus: eventBus,
  sourceBuses: byName(eventBus),
  key: {
    wanted: "an IKey that is no alias, since IAM does not accept an alias for a key",
    test: (value) => having("keyArn", "").test(value) && !("aliasName" in Object(value)),
  },
  settings: nested({
    ...SETTINGS_RULES,
    ...mapValues({ permissionsBoundary, vpc, layers }, unlessToken),
  }),
  alarmTopic: having("topicArn", "an ITopic"),
  alarms: trueOrFalse,
  stack: someText,
  removalPolicy: {
    wanted: "a RemovalPolicy other than SNAPSHOT",
    test: (value) =>
      value !== RemovalPolicy.SNAPSHOT && Object.values<unknown>(RemovalPolicy).includes(value),
  },
};

/** Checks the props, and turns them into what the plan takes. */
export function readProps(stack: Stack, path: string, props: OnceboxAppProps) {
  const construct = { kind: "OnceboxApp", name: path };
  const setting = Object.keys(Object(props)).find((name) => Object.hasOwn(SETTINGS_RULES, name));
  if (setting) throw invalidApp(construct, `has ${setting} as a prop. Move it into settings.`);
  checkOptions(construct, props, RULES);
  const {
    entry,
    stage,
    tables = {},
    bus,
    sourceBuses = {},
    key,
    settings,
    alarms,
    alarmTopic,
  } = props;
  const file = entry instanceof URL ? fileURLToPath(entry) : resolve(entry);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw invalidApp(
      construct,
      `has no app file at ${file}. Set entry to a full path, or to a path from the working directory.`,
    );
  }
  const check = (prop: string, given: IResource | undefined, part: "account" | "region") => {
    const [its, own] = [given?.env[part], stack[part]];
    if (its === undefined || its === own || [its, own].some(Token.isUnresolved)) return;
    throw invalidApp(
      construct,
      `has its ${prop} in ${its}. Use one in the stack's ${part}, ${own}.`,
    );
  };
  const named = Object.entries({ tables, sourceBuses }).flatMap(([prop, all]) =>
    Object.entries(all).map(([name, one]) => [`${prop}.${name}`, one] as const),
  );
  for (const [prop, given] of [...named, ["bus", bus] as const]) check(prop, given, "account");
  for (const [prop, given] of [...named, ...Object.entries({ bus, key, alarmTopic })])
    check(prop, given, "region");

  const region = Token.isUnresolved(stack.region) ? ANY_REGION : stack.region;
  const options: PlanRequest["options"] = {
    stage,
    region,
    alarms,
    // The plan checks a topic's ARN, which may be a token. It needs to know only that there is a topic.
    alarmTopic: alarmTopic && `arn:${partitionOf(region)}:sns:${region}:000000000000:given`,
    existing: {
      tables: mapValues(tables, describeTable),
      bus: bus && describeBus(bus),
      sources: mapValues(sourceBuses, describeBus),
      key: key && { arn: key.keyArn },
    },
    settings: { ...settings, permissionsBoundary: policyArn(stack, settings?.permissionsBoundary) },
  };
  return { entry: file, options };
}

function describeTable({ tableName, tableArn, encryptionKey }: dynamodb.ITable) {
  return { name: tableName, arn: tableArn, keyArn: encryptionKey?.keyArn };
}

function describeBus({ eventBusName, eventBusArn }: events.IEventBus) {
  return { name: eventBusName, arn: eventBusArn };
}

function mapValues<In, Out>(record: Readonly<Record<string, In>>, change: (value: In) => Out) {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));
}

/** The plan takes a caller's boundary for an ARN. */
function policyArn(stack: Stack, policy: string | undefined): string | undefined {
  if (policy === undefined || policy.startsWith("arn:") || Token.isUnresolved(policy))
    return policy;
  return stack.formatArn({ service: "iam", region: "", resource: "policy", resourceName: policy });
}
