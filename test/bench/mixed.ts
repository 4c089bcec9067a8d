/** A million rows of eight common types, in the table `mixed`. */
export async function createMixed(client) {
  await client.query(`create table mixed as
    select id, id * 1000003::int8 as big, md5(id::text) as label, (id / 7.0)::numeric(12, 2) as amount, id % 3 = 0 as flag,
      timestamptz '2020-01-01' + id * interval '1.000001 s' as at, md5(id::text)::uuid as token,
      jsonb_build_object('n', id, 'tag', 'x') as doc
    from generate_series(1, 1000000) id`);
  await client.query("vacuum analyze mixed");
}
