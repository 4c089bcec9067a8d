-- What the role, a setting or the size of the lock table keeps us from seeing.
select
  /* if hidden_sessions */ (
    select count(*) from pg_stat_activity
    where query = '<insufficient privilege>' and usesysid is not null
      and (datid is not null or pid in (select pid from pg_stat_replication))
  ) /* else hidden_sessions: 0 */ as sessions,
  not current_setting('track_activities')::bool as is_activity_untracked,
  not current_setting('track_counts')::bool and (select rest ->> 'action' from asked) = 'health' as is_use_untracked,
  count(*) filter (where not is_readable) as unreadable_sequences,
  greatest(count(*) filter (where is_readable) - max(most_read), 0) as unread_sequences,
  /* if sequence_behind_rows */ (
    select count(*) from serial_key where not is_read and (select rest ->> 'action' from asked) = 'health'
  ) /* else sequence_behind_rows: 0 */ as unread_keys
from sequence
where (select rest ->> 'action' from asked) = 'health'
