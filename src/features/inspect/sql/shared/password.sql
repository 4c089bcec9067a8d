-- From the first sign of a password onwards, a statement is not shown. A comparison with a placeholder holds none.
select '(password\s*(?:=(?!\s*\$\d)|e?[''$]|u&)|://[^\s:/]*:).*' as pattern
