-- Versions 2 to 17 held only functions, which an install now replaces as a whole.
delete from migrations where version between 2 and 17;
