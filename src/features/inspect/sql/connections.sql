select
  pid, database, "user", application, client, state, waiting_on, transaction_seconds, state_seconds, query,
  pid = pg_backend_pid() as is_self,
  case
    when waiting_on like 'Lock:%' then 'It waits for a lock: inspect locks says whose'
    when state like 'idle in transaction%' then remedy
  end as next_step
from activity
where is_client
order by pid = pg_backend_pid(), transaction_seconds desc nulls last, pid
