// The transport flags by which a caller could have a program of its choosing run on this machine.
import { type ConnectionFlags, connectionFlag, type FlagName } from "../../protocol/connection-flags.ts";
import { badSetting } from "../failures.ts";
import { variableOf } from "../layers.ts";

/** Found on PATH, as the drivers' own programs are. */
const RUNTIMES = /^(docker|podman|nerdctl|kubectl|oc|finch|(docker|podman)-compose)$/;

/** Many of ssh's options run a command, load a library or write a file, so those that do none of it are listed. */
const INERT_OPTIONS = `AddressFamily BatchMode BindAddress CertificateFile CheckHostIP Ciphers Compression
  ConnectionAttempts ConnectTimeout HostKeyAlgorithms IdentitiesOnly IdentityFile KexAlgorithms LogLevel MACs
  PasswordAuthentication Port PreferredAuthentications PubkeyAcceptedAlgorithms PubkeyAuthentication
  ServerAliveCountMax ServerAliveInterval StrictHostKeyChecking TCPKeepAlive`.split(/\s+/);
const INERT = new RegExp(`^(${INERT_OPTIONS.join("|")})[= ].*$`, "i");
/** A ProxyCommand in the user's config may hand these to a shell, so they must be plain names. */
const NAMING = /^(User|HostName|HostKeyAlias|ProxyJump)[= ]\w[\w.@:-]*(,\w[\w.@:-]*)*$/i;
const FORGETTING = /^(UserKnownHostsFile[= ]\/dev\/null|ControlPath[= ]none)$/i;

const isHarmless = (option: string): boolean => [INERT, NAMING, FORGETTING].some((form) => form.test(option));

function refusal(name: FlagName): Error {
  return badSetting(
    `afpsql-readonly runs no program that its caller names, as this ${connectionFlag(name)} could`,
    `Put ${name} in a profile, in place of ${connectionFlag(name)} or ${variableOf(name)}.`,
  );
}

export function refusePrograms({ container, container_runtime, ssh, ssh_options = [] }: ConnectionFlags): void {
  if (container && container_runtime && !RUNTIMES.test(container_runtime)) throw refusal("container_runtime");
  if (ssh && !ssh_options.every(isHarmless)) throw refusal("ssh_options");
}
