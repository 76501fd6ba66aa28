/** As before, but a share with `keepMs` keeps its bucket for that long. */
export const KEPT_SHARES = `
create or replace function rienda.move_share(share jsonb) returns void language plpgsql as $$
declare
  limited text := share ->> 'bucket';
  made_at bigint := share -> 'at';
  window_ms bigint := share -> 'windowMs';
  gone numeric;
  added bigint;
begin
  with expired as (delete from rienda.shares where bucket = limited and at <= made_at - window_ms returning units)
  select coalesce(sum(units), 0) into gone from expired;
  if share ->> 'move' = 'release' then
    delete from rienda.shares where bucket = limited and call_id = share ->> 'toolCallId' returning -units into added;
  else
    insert into rienda.shares values (limited, share ->> 'toolCallId', (share -> 'units')::bigint, made_at)
    on conflict do nothing returning units into added;
  end if;
  insert into rienda.limits as old values (limited, coalesce(added, 0), made_at + coalesce((share -> 'keepMs')::bigint, window_ms))
  on conflict (bucket) do update
    set units = old.units - gone + excluded.units, expires_at = greatest(old.expires_at, excluded.expires_at);
end $$;
`;
