// Joins stdin and stdout to the server, on the far side, with whatever is installed there. Each relay ends as soon
// as either side does, so that no backend is left waiting. The address is passed as arguments and never as code.
import type { Address } from "./transport.ts";
import { type Argv, shellLine } from "./words.ts";

/** Whatever comes before this is the noise of a login script, or a runtime's error. */
export const BRIDGE_READY = "afpsql-bridge-ready\n";

const PERL = `
  use Socket qw(:DEFAULT getaddrinfo IPPROTO_TCP TCP_NODELAY);
  my ($host, $port) = @ARGV;
  my ($error, @places) = $port
    ? getaddrinfo($host, $port, {socktype => SOCK_STREAM})
    : ("", {family => AF_UNIX, addr => pack_sockaddr_un($host)});
  my $server;
  for (@places) {
    last if socket($server, $_->{family}, SOCK_STREAM, 0) and connect($server, $_->{addr});
    $error = "$!";
    undef $server;
  }
  $server or die "afpsql bridge: $error$/";
  setsockopt($server, IPPROTO_TCP, TCP_NODELAY, 1);
  binmode $_ for STDIN, STDOUT, $server;
  sub relay {
    my ($from, $to) = @_;
    while (sysread($from, my $bytes, 262144)) {
      substr($bytes, 0, syswrite($to, $bytes) || return, "") while length $bytes;
    }
  }
  my $sender = fork // die "afpsql bridge: $!$/";
  if ($sender) { relay($server, STDOUT); kill "TERM", $sender; wait }
  else { relay(STDIN, $server); shutdown($server, 2) }`;

const BASH = `
  exec 3<>"/dev/tcp/$1/$2" 4<&0 || exit;
  cat <&4 >&3 & sender=$!;
  cat <&3 & receiver=$!;
  wait -n;
  kill $sender $receiver 2>/dev/null;
  wait`;

/** Some login shells refuse a line break within quotes. */
const oneLine = (script: string): string => script.trim().replace(/\n\s*/g, " ");

// BusyBox reaches a socket as local:PATH, and other netcats with -U. Some fail without a word.
const SCRIPT = oneLine(`
  has() { command -v "$1" >/dev/null; };
  echo ${BRIDGE_READY.trim()};
  if has perl && perl -MSocket=getaddrinfo -e1 2>/dev/null; then exec ${shellLine(["perl", "-e", oneLine(PERL)])} -- "$@";
  elif [ $# = 2 ] && has bash; then exec ${shellLine(["bash", "-c", oneLine(BASH)])} "$0" "$@";
  elif has nc; then
    case "$#$(nc -h 2>&1)" in
      1*BusyBox*) nc "local:$1";;
      1*OpenBSD*) nc -N -U "$1";;
      1*) nc -U "$1";;
      *OpenBSD*) nc -N "$@";;
      *) nc "$@";;
    esac && exit;
    echo "afpsql bridge: nc could not reach the server" >&2;
    exit 1;
  fi;
  echo "afpsql bridge: needs perl or nc there, or bash for TCP" >&2;
  exit 127`);

export function bridgeCommand(address: Address): Argv {
  return [
    "sh",
    "-c",
    SCRIPT,
    "afpsql-bridge",
    ...("path" in address ? [address.path] : [address.host, `${address.port}`]),
  ];
}
