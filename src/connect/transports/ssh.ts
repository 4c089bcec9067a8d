// Command lines for the system's OpenSSH, so that the user's config, keys and agent apply.
import { type ConnectionFlags, connectionFlag, type FlagName } from "../../protocol/connection-flags.ts";
import { badSetting } from "../failures.ts";
import { IS_WINDOWS } from "../files.ts";
import { type Argv, operand, shellLine } from "./words.ts";

/** ssh keeps the first value of an option. These come before the user's: the stream and the process must stay ours. */
const FIXED = ["ControlMaster=no", "ClearAllForwardings=yes", "RemoteCommand=none", "RequestTTY=no"];
/** These come after. INFO is the level at which ssh says why a forward failed. */
const DEFAULTS = ["BatchMode=yes", "LogLevel=INFO", "ServerAliveInterval=15"];
/** Options that describe one host, and so are kept from jump hosts. */
const DESTINATION_ONLY = /^(Port|User|HostName|HostKeyAlias|ControlPath)\b/i;
/** Narrow, since a ProxyCommand in the user's config hands the user and the host to a shell. */
const LOGIN =
  /^(?:ssh:\/\/)?(?:(\w[\w.@+-]*)@)?(?:(\w[\w.-]*|\[[\da-f:.]+\])(?::(\d+))?|([\da-f]*:[\da-f]*:[\da-f:.]*))$/i;
/** Each jump host's command is quoted within the next one's, so their length multiplies. */
const MAX_JUMPS = 5;

interface Hop {
  readonly port: readonly string[];
  readonly login: string;
}

function hopOf(flag: FlagName, text: string): Hop {
  const [, user, name, port, address] = LOGIN.exec(text) ?? [];
  const host = name?.replace(/[[\]]/g, "") ?? address;
  if (!host)
    throw badSetting(`invalid ${connectionFlag(flag)}`, "Write [USER@]HOST[:PORT], or an alias from ~/.ssh/config.");
  return { port: port ? ["-p", port] : [], login: user ? `${user}@${host}` : host };
}

function argumentsFor({ port, login }: Hop, options: readonly string[]): string[] {
  return [...port, ...[...FIXED, ...options, ...DEFAULTS].flatMap((option) => ["-o", option]), "--", login];
}

/** Windows's ssh starts a ProxyCommand without a shell, and a program there splits its own command line. */
function windowsLine(words: readonly string[]): string {
  return words
    .map((word) => `"${word.replace(/(\\*)("|$)/g, (_, slashes, quote) => `${slashes}${slashes}${quote && '\\"'}`)}"`)
    .join(" ");
}

/** The option that leads through the jump hosts. With -J, neither BatchMode nor the user's options would reach them. */
function proxyThrough(vias: readonly string[], options: readonly string[]): string[] {
  const last = vias.at(-1);
  if (last === undefined) return [];
  const shared = options.filter((option) => !DESTINATION_ONLY.test(option));
  const args = argumentsFor(hopOf("ssh_vias", last), [...proxyThrough(vias.slice(0, -1), options), ...shared]);
  const line = (IS_WINDOWS ? windowsLine : shellLine)(args).replaceAll("%", "%%");
  const quote = IS_WINDOWS ? '"' : "'";
  return [`ProxyCommand=ssh -W ${quote}[%h]:%p${quote} ${line}`];
}

interface Ssh {
  /** Joins stdin and stdout to a TCP port, as the SSH host sees it. */
  forward(hostAndPort: string): Argv;
  run(command: Argv): Argv;
}

export function sshTo(login: string, flags: ConnectionFlags): Ssh {
  const { ssh_options: options = [], ssh_vias: vias = [], ssh_sudo_user: sudoUser } = flags;
  if (!options.every((option) => /^[a-z\d]+[= ]/i.test(operand("ssh_options", option)))) {
    throw badSetting("invalid --ssh-option", "Write KEY=VALUE as for ssh -o, such as Port=2222.");
  }
  if (vias.length > 0 && options.some((option) => /^Proxy(Jump|Argv)\b/i.test(option))) {
    throw badSetting("--ssh-via can't be combined with ProxyJump or ProxyCommand", "Keep one of them.");
  }
  if (vias.length > MAX_JUMPS) {
    throw badSetting(`--ssh-via is limited to ${MAX_JUMPS} jump hosts`, "Use ProxyJump in ~/.ssh/config for more.");
  }
  const args = argumentsFor(hopOf("ssh", login), [...proxyThrough(vias, options), ...options]);
  const sudo = sudoUser ? ["sudo", "-n", "-u", operand("ssh_sudo_user", sudoUser), "--"] : [];
  return {
    forward: (hostAndPort) => ["ssh", "-W", hostAndPort, ...args],
    run: (command) => ["ssh", ...args, shellLine([...sudo, ...command])],
  };
}
