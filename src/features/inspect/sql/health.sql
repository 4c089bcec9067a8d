select *
from finding f(severity, "check", object, evidence, next_step)
order by array_position('{critical,warning,info}', severity), "check", object collate "C"
