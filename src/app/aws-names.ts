import { OnceboxError, quote } from "../core/errors.ts";
import type { AppAws, ByStage, DeclarationAws } from "./aws-options.ts";
import type { AppModel } from "./model.ts";
import { type Declared, invalidApp } from "./options.ts";

export const DEFAULT_REGION = "us-east-1";
export const MAIN_STACK = "main";

const STAGE = /^[a-z0-9][a-z0-9-]{0,19}$/;

/** By the start of a region's name. */
const PARTITIONS = {
  "cn-": "aws-cn",
  "us-gov-": "aws-us-gov",
  "eusc-": "aws-eusc",
  "us-iso-": "aws-iso",
  "us-isob-": "aws-iso-b",
  "eu-isoe-": "aws-iso-e",
  "us-isof-": "aws-iso-f",
};

/** The second part of an ARN. */
export function partitionOf(region: string): string {
  return Object.entries(PARTITIONS).find(([start]) => region.startsWith(start))?.[1] ?? "aws";
}

export function isStage(name: string): boolean {
  return STAGE.test(name);
}

export function awsOptionsOf(model: AppModel, { kind, name }: Declared): DeclarationAws {
  return model.declarationAws.get(`${kind} ${name}`) ?? {};
}

/** What an app's resources are called on AWS, in one stage. A renamed declaration keeps its oldest name. */
export class AwsNames {
  readonly #model: AppModel;
  readonly #stage: string | undefined;

  constructor(model: AppModel, stage: string | undefined) {
    if (stage !== undefined && !isStage(stage)) {
      const message = `The stage ${quote(stage)} is not valid. Use up to 20 small letters, digits and "-".`;
      throw new OnceboxError("BAD_USAGE", message);
    }
    this.#model = model;
    this.#stage = stage;
  }

  /** The name of a table, queue or function. An existing table may have its ARN, which DynamoDB takes too. */
  of(declared: Declared): string {
    const { name: app, aws, renames } = this.#model;
    const { name, existing } = awsOptionsOf(this.#model, declared);
    if (existing !== undefined) return this.inStage(declared, "aws.existing", existing);
    return this.staged(name ?? `${aws.prefix ?? `${app}-`}${renames.storedName(declared)}`);
  }

  /** This stage's value of an option. No other stage's value may stand in for a missing one. */
  inStage(declared: Declared, option: string, given: ByStage): string {
    const stage = this.#stage;
    const found = valueInStage(given, stage);
    if (found !== undefined) return found;
    const stages = Object.keys(given).map(quote).join(", ");
    const fix = stage === undefined ? "Give one of them as the stage" : `Add ${quote(stage)} to it`;
    throw invalidApp(declared, `has ${option} only for the stages ${stages}. ${fix}.`);
  }

  /** The name of a shared resource. Pass `stack` if each stack has its own. */
  shared(what: keyof NonNullable<AppAws["names"]>, stack?: string): string {
    const name = this.#model.aws.names?.[what] ?? `${this.#model.name}-${what}`;
    return this.staged(stack === undefined ? name : `${name}-${stack}`);
  }

  /** The name given in an option, or else the owner's name with a suffix. */
  derived(owner: string, suffix: string, given: string | undefined): string {
    return given === undefined ? `${owner}-${suffix}` : this.staged(given);
  }

  /** The SSM parameter that holds a secret, or through which a table or queue is found. */
  parameterOf(declared: Declared): string {
    const name = this.#model.renames.storedName(declared);
    const path = declared.kind === "secret" ? name : `${declared.kind}s/${name}`;
    return this.stagedPath(
      awsOptionsOf(this.#model, declared).parameter ?? `/${this.#model.name}/${path}`,
    );
  }

  staged(name: string): string {
    return this.#stage === undefined ? name : `${this.#stage}-${name}`;
  }

  stagedPath(path: string): string {
    return this.#stage === undefined || !path.startsWith("/") ? path : `/${this.#stage}${path}`;
  }
}

export function valueInStage(given: ByStage, stage: string | undefined): string | undefined {
  if (typeof given === "string") return given;
  return Object.entries(given).find(([name]) => name === stage)?.[1];
}
