// Each writer's row is rewritten by all of its commits, so it stays on its page. It is the last lock that a commit takes.
export const WRITERS = `
create table rienda.writers (
  writer rienda.name primary key,
  count bigint not null,
  at bigint not null,
  has_stopped boolean not null
) with (fillfactor = 10);

-- A standby has started at another time than its primary, and a table that is restored has another id.
create function rienda.server() returns text language plpgsql stable as $$
begin
  return to_regclass('rienda.writers')::oid || ' ' || date_part('epoch', pg_postmaster_start_time());
end $$;

create function rienda.survey() returns json language plpgsql as $$
declare cluster text := '';
begin
  if pg_is_in_recovery() then raise 'The server is a standby.' using errcode = 'read_only_sql_transaction'; end if;
  begin
    cluster := (pg_control_system()).system_identifier;
  exception when insufficient_privilege or undefined_function or feature_not_supported then null;
  end;
  return json_build_object(
    'now', rienda.now(),
    'server', rienda.server(),
    'database', cluster || ' ' || to_regclass('rienda.writers')::oid,
    'promotion', '',
    'writers', array(
      select json_build_object('writer', writer, 'count', count, 'at', at, 'hasStopped', has_stopped) from rienda.writers
    )
  );
end $$;

-- Gives null, having written nothing, if the stamp is stale. With no commits, it only counts a write.
create function rienda.stamped(who text, server text, known bigint, is_last boolean, locks text[], commits jsonb)
returns json language plpgsql as $$
declare
  taken boolean[] := '{}';
  counted rienda.writers;
begin
  if server <> rienda.server() or coalesce((select count from rienda.writers where writer = who), 0) < known then
    return null;
  end if;
  if commits is null then perform rienda.insist(); else taken := rienda.commit(locks, commits); end if;
  insert into rienda.writers as old values (who, 1, rienda.now(), is_last)
  on conflict (writer) do update set count = old.count + 1, at = rienda.now(), has_stopped = old.has_stopped or is_last
  returning * into counted;
  return json_build_object('taken', taken, 'count', counted.count, 'at', counted.at);
end $$;
`;
