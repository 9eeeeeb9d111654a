# Readies a stopped Temporal server's database for a fixture. Node 20 has no SQLite of its own.
import re, sqlite3, sys

path, host = sys.argv[1], sys.argv[2].encode()
# The server's own workers sign as PID@HOST@, and name their queues HOST:UUID.
named = re.compile(rb'(?<=@)%s(?=@)|%s(?=:[\da-f]{8}-[\da-f]{4}-)' % (re.escape(host), re.escape(host)))

db = sqlite3.connect(path, isolation_level=None)
# Inside a message, a replacement must keep the length.
db.create_function('hide', 1, lambda value: named.sub(b'x' * len(host), value) if type(value) is bytes else value)
columns = """select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c
  where t.type = 'table' and t.sql not like 'create virtual%'"""
for table, column in db.execute(columns).fetchall():
    if db.execute(f'select 1 from "{table}" where hide("{column}") != "{column}"').fetchone():
        db.execute(f'update "{table}" set "{column}" = hide("{column}")')
# This folds the write-ahead log in, and drops free pages.
db.executescript('pragma journal_mode=delete; vacuum')
