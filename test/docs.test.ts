import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, tempProject } from "./support/files.ts";
import { BIN, cli, launch, post, runServer, STRICT_TSCONFIG, tsc } from "./support/processes.ts";

const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const read = (file) => readFileSync(join(ROOT, file), "utf8");
const codeIn = (page) => [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
const TSX = join(ROOT, "node_modules/tsx/dist/cli.mjs");

it("all TypeScript in the docs compiles, and runs", async () => {
  const snippets = PAGES.flatMap((page) =>
    codeIn(page).map((code, n) => [`${page}.${n}.ts`, code]),
  );
  const cwd = tempProject({
    ...Object.fromEntries(snippets),
    "all.mjs": snippets.map(([file]) => `import "./${file}";`).join("\n"),
    "tsconfig.json": STRICT_TSCONFIG,
  });
  expect(snippets.length).toBeGreaterThan(5);
  expect(await tsc(cwd)).toMatchObject({ code: 0, stdout: "" });
  expect(
    await launch(process.execPath, [TSX, "all.mjs"], {
      cwd,
      env: { IDEMPOTENCY_TABLE: "dedupe", ORDERS_TABLE: "orders" },
    }).ended,
  ).toMatchObject({
    code: 0,
  });
});

it("the README's first app does what the README says", async () => {
  const cwd = tempProject({ "app.ts": codeIn("README.md")[0] });
  const server = await runServer("app.ts", ".oncebox/shop.db", { cwd });
  const posts = [...read("README.md").matchAll(/^curl 127.0.0.1:3000(\S+) -d '(.*)'$/gm)];
  expect(await Promise.all(posts.map(([, path, body]) => post(server.url + path, body)))).toEqual([
    202, 202,
  ]);
  const [, command, output] = /^npx oncebox (rows .*?) +# (.*)$/m.exec(read("README.md"));
  await expect
    .poll(async () => (await cli(command.split(" "), { cwd })).stdout)
    .toBe(`${output}\n`);
});

it("getting started does what it says, step by step", async () => {
  const page = read("docs/getting-started.md");
  const [init, test, run, send, totals, replay, counts] = [
    ...page.matchAll(/^npx \w+ (.*?)(?: +# (.*))?$/gm),
  ].map(([, command, output]) => ({ args: command.split(" "), output: `${output}\n` }));
  const cwd = tempProject({ "tsconfig.json": STRICT_TSCONFIG });
  const succeed = async (args) => {
    const { code, stdout, stderr } = await cli(args, { cwd });
    expect(code, stderr).toBe(0);
    return stdout;
  };

  await succeed(init.args);
  const tested = await launch(process.execPath, [TSX, ...test.args], { cwd }).ended;
  expect(tested).toMatchObject({ code: 0, stdout: expect.stringContaining("It held in") });

  const { output } = launch(process.execPath, [BIN, ...run.args, "--port", "0"], { cwd });
  const urls = () => output.stdout.match(/http:\S+/g) ?? [];
  await expect.poll(urls).toHaveLength(1);
  await succeed([...send.args, "--url", urls()[0]]);
  await expect.poll(() => succeed(totals.args)).toBe(totals.output);

  const [, added] = /^```ts app\.ts\n(.*?)^```/ms.exec(page);
  const app = join(cwd, "app.ts");
  writeFileSync(app, readFileSync(app, "utf8").replace("export default", `${added}\n$&`));
  await expect.poll(urls).toHaveLength(2);
  expect(await tsc(cwd)).toMatchObject({ code: 0, stdout: "" });
  await succeed(replay.args);
  await expect.poll(() => succeed(counts.args)).toBe(counts.output);
  expect(await succeed(replay.args)).toMatch(/^Sent 0 events/);
}, 180_000);

it("the example of onceRequest refuses a caller without an identity", async () => {
  const cwd = tempProject({
    "api.ts": codeIn("docs/requests.md")[0],
    "call.ts": `import { createKit } from "oncebox/testing";
      import { handler } from "./api.ts";
      const requestContext = { http: { method: "POST" }, authorizer: { jwt: { claims: {} } } };
      await createKit(handler).invoke({ version: "2.0", headers: { "idempotency-key": "k" }, requestContext });`,
  });
  const env = { IDEMPOTENCY_TABLE: "dedupe", ORDERS_TABLE: "orders" };
  expect(await launch(process.execPath, [TSX, "call.ts"], { cwd, env }).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has a scope that returned"),
  });
});

it("the README leads to every page", () => {
  const unlisted = PAGES.slice(1).filter((page) => !read("README.md").includes(`](${page})`));
  expect(unlisted).toEqual([]);
});

it("the command line's page lists every command", async () => {
  const [help] = (await cli(["--help"])).stdout.split("Example:");
  const commands = help.match(/(?<=^ {2})(?!help)\w+/gm);
  expect(commands.length).toBeGreaterThan(20);
  const page = read("docs/command-line.md");
  expect(commands.filter((command) => !page.includes(`\`${command}\``))).toEqual([]);
});

it("every link leads to a file", () => {
  const targets = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]+)/g)].map(([, to]) => join(dirname(page), to)),
  );
  expect(targets.filter((target) => !existsSync(join(ROOT, target)))).toEqual([]);
});

it("every link to a heading leads to one", () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]*)#([^)]+)/g)]
      .filter(([, to, anchor]) => !anchorsOf(to ? join(dirname(page), to) : page).includes(anchor))
      .map(([link]) => `${page} ${link}`),
  );
  expect(broken).toEqual([]);
});

it("every source file that the docs name exists", () => {
  const named = ["CONTRIBUTING.md", "docs/architecture.md"].flatMap((page) =>
    [
      ...read(page).matchAll(
        /`((?:src|test|core|engine|sqlite|postgres|local|aws|operate|webhooks)\/[\w./-]*)`/g,
      ),
    ].map(([, path]) => path),
  );
  expect(named.length).toBeGreaterThan(20);
  expect(
    named.filter((path) => ![".", "src"].some((base) => existsSync(join(ROOT, base, path)))),
  ).toEqual([]);
});

it.each([
  ["src/core/errors.ts", /\| "([A-Z_]+)"/g, "docs/api.md"],
  ["src/webhooks/replies.ts", /^ {2}([A-Z_]+): \d/gm, "docs/webhooks.md"],
])("every code in %s can be looked up", (source, pattern, page) => {
  const codes = [...read(source).matchAll(pattern)].map(([, code]) => code);
  expect(codes.length).toBeGreaterThan(10);
  expect(codes.filter((code) => !read(page).includes(`\`${code}\``))).toEqual([]);
});
