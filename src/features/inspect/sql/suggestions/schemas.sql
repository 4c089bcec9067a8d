select name, quote_ident(name) as text, true as is_near from namespace where not is_system
