import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { afpsql, cleanEnv, home } from "../support/afpsql.ts";

const wrapper = (action, folder, PATH = folder) => afpsql(["psql", action, "--bin-dir", folder], { env: { PATH } });

test("the wrapper passes its arguments on, and status says whether the shell would find it", async () => {
  const [folder, rival] = [mkdtempSync(join(home, "it's a $bin-")), mkdtempSync(join(home, "rival-"))];
  const path = join(folder, "psql");
  writeFileSync(join(rival, "psql"), "", { mode: 0o755 });
  expect((await wrapper("install", folder)).frame).toMatchObject({
    wrapper_path: path,
    installed: true,
    managed: true,
    active_in_path: true,
  });
  const output = execFileSync("psql", [inject("dsn"), "-c", "select 'a  $b' as x"], {
    env: cleanEnv({ PATH: folder }),
  });
  expect(JSON.parse(output).rows).toEqual([{ x: "a  $b" }]);
  expect((await wrapper("status", folder, `${rival}:${folder}`)).frame).toMatchObject({
    active_in_path: false,
    hint: expect.stringContaining("PATH"),
  });
  expect((await wrapper("uninstall", folder)).frame).toMatchObject({
    installed: false,
    managed: false,
    active_in_path: false,
  });
  expect(existsSync(path)).toBe(false);
});

test("it goes in ~/.local/bin by default", async () => {
  expect((await afpsql(["psql", "status"])).frame).toMatchObject({
    wrapper_path: join(home, ".local/bin/psql"),
    installed: false,
  });
});

test.each([
  ["a real psql", (path) => writeFileSync(path, Buffer.alloc(800_000, 0xfe))],
  ["an edited wrapper", (path) => appendFileSync(path, "# mine\n")],
])("%s is never replaced or removed", async (_, change) => {
  const folder = mkdtempSync(join(home, "bin-"));
  await wrapper("install", folder);
  change(join(folder, "psql"));
  const theirs = readFileSync(join(folder, "psql"));
  expect((await wrapper("status", folder)).frame).toMatchObject({
    installed: true,
    managed: false,
    active_in_path: false,
  });
  for (const action of ["install", "uninstall"]) expect((await wrapper(action, folder)).status).toBe(2);
  expect(readFileSync(join(folder, "psql")).equals(theirs)).toBe(true);
});
