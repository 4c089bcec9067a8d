// Reaches a server through a child process: ssh, a container runtime, or the one inside the other.
import type { Duplex } from "node:stream";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import type { Failure } from "../../protocol/errors.ts";
import { advice, flag, type Hint } from "../../protocol/hint.ts";
import { badSetting, connectFailed, type Reason } from "../failures.ts";
import { portNumber } from "../libpq/settings.ts";
import { BRIDGE_READY, bridgeCommand } from "./bridge.ts";
import { ChildStream } from "./child-stream.ts";
import { execCommand } from "./container.ts";
import { dialWithLocalPort, type LocalAddress } from "./local-port.ts";
import { sshTo } from "./ssh.ts";
import { type Address, addressOf, addressText, type Transport } from "./transport.ts";
import type { Argv } from "./words.ts";

const LOOPBACK = "127.0.0.1";

/** These programs have no error codes, so their words choose the hint. The words themselves are always passed on. */
const ADVICE: readonly (readonly [RegExp, Reason | undefined, Hint])[] = [
  [/Host key verification failed/, "ssh", "Connect once with ssh itself, to check the host's key and record it."],
  [
    /Permission denied \(/,
    "ssh",
    advice`afpsql never prompts: load the key with ssh-add, or name it with ${flag("ssh_options")} IdentityFile=FILE.`,
  ],
  [
    /administratively prohibited/,
    "ssh",
    advice`The SSH server forbids forwarding: allow it, or use ${flag("ssh_remote_socket")}.`,
  ],
  [/\bssh: (command )?not found/, "ssh", "Install the OpenSSH client, and put ssh on PATH."],
  [/\bssh: /, "ssh", "Check the SSH host's name and port, and that ssh itself reaches it."],
  [/\bsudo: /, "ssh", advice`The SSH user needs to run sh as ${flag("ssh_sudo_user")} without a password.`],
  [/bridge: needs/, undefined, "Install one of them there, or connect from a host or container that has one."],
  [
    /open failed|afpsql.bridge: |\bnc: /,
    "refused",
    "Check that PostgreSQL is running, and that the host and port are as seen from the far side.",
  ],
];

function explain(kind: "ssh" | "container", output: string): Failure {
  const [, reason, hint] = ADVICE.find(([pattern]) => pattern.test(output)) ?? [];
  const general = {
    ssh: "Check that ssh itself reaches the host with the same options.",
    container: "Check that the runtime is installed and running, and that the container is up and has sh.",
  };
  return connectFailed(reason ?? kind, output, hint ?? general[kind]);
}

function localAddressOf(flags: ConnectionFlags): LocalAddress | undefined {
  if (!flags.ssh || flags.ssh_local_port === undefined) return undefined;
  if (flags.ssh_sudo_user || flags.container) {
    const hint = "The server trusts those connections, and the port would lend that trust to every local user.";
    throw badSetting("--ssh-local-port can't be combined with --ssh-sudo-user or --container", hint);
  }
  return { host: flags.ssh_local_host ?? LOOPBACK, port: portNumber(flags.ssh_local_port, "--ssh-local-port") };
}

/** One name may stand for another container in each context, namespace or project. */
function containerName(flags: ConnectionFlags): string | undefined {
  const { container, container_context, container_namespace, container_compose_project } = flags;
  return (
    container &&
    [container_context, container_namespace, container_compose_project, container].filter(Boolean).join("/")
  );
}

export function remoteTransport(flags: ConnectionFlags, env: NodeJS.ProcessEnv): Transport {
  const ssh = flags.ssh === undefined ? undefined : sshTo(flags.ssh, flags);
  const exec = flags.container === undefined ? undefined : execCommand(flags);
  const kind = exec ? "container" : "ssh";
  const local = localAddressOf(flags);

  function commandFor(address: Address): readonly [Argv, marker?: string] {
    // Before OpenSSH 9.4, -W can't reach a socket.
    if (ssh && !exec && !flags.ssh_sudo_user && "port" in address) return [ssh.forward(addressText(address))];
    const bridge: Argv = exec ? [...exec, ...bridgeCommand(address)] : bridgeCommand(address);
    return [ssh ? ssh.run(bridge) : bridge, BRIDGE_READY];
  }

  return {
    kind,
    through: `${exec ? ` in the container ${flags.container}` : ""}${ssh ? ` through ssh ${flags.ssh}` : ""}`,
    via: { ssh: flags.ssh && [...(flags.ssh_vias ?? []), flags.ssh].join(" > "), container: containerName(flags) },
    defaultHost() {
      if (exec || !flags.ssh_sudo_user) return LOOPBACK;
      const hint = advice`For example ${flag("ssh_remote_socket")} /var/run/postgresql/.s.PGSQL.5432.`;
      throw badSetting("--ssh-sudo-user needs the remote socket's path", hint);
    },
    locate: async (server) => [addressOf(server)],
    dial(address) {
      const [command, marker] = commandFor(address);
      const dial = (): Duplex => new ChildStream(command, { env, marker, explain: (output) => explain(kind, output) });
      return local ? dialWithLocalPort(local, command, dial) : dial();
    },
  };
}
