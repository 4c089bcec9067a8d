import { examples } from "../cli/examples.ts";

export const VERSION = `psql (afpsql wrapper) ${AFPSQL_VERSION}`;

export const HELP = `${VERSION}
Runs a non-interactive psql command line, and answers in lines of JSON. Like psql, it may write.

Usage: afpsql --mode psql [OPTION]... [DBNAME [USERNAME]]

  -c, --command=SQL          run SQL; several statements in it share a transaction
  -f, --file=FILE            run a file, committing each statement; - is stdin
  -l, --list                 list the databases
  -1, --single-transaction   run everything in one transaction
  -v ON_ERROR_STOP=1         stop at the first error
  -v N=VALUE                 a value for the parameter $N
  -o, --output=FILE          write the replies to a file
      --csv                  write rows as CSV, and errors to stderr; -t leaves the header out
  -L, --log-file=FILE        also append the replies to a file
  -h, --host=HOST            -p, --port=PORT
  -U, --username=ROLE        -d, --dbname=NAME, URI or keyword/value string
  -V, --version              -?, --help

Other options that only format (-A, -q, -X and so on) are ignored. Prompts, variables and meta-commands other than \\copy
are refused. afpsql's own options for connections, limits, output and --permission work too: see afpsql --help.
${examples("afpsql --mode psql -d shop -c 'select * from orders where id = $1' -v 1=7", "afpsql --mode psql -d shop -1 -v ON_ERROR_STOP=1 -f migration.sql")}`;
