use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::{Access, Contents, Database, Row, Value};
use crate::{Error, Result};

/// "HInt", in the file's header.
const APPLICATION_ID: i64 = 0x4849_6e74;
/// SQLite's own busy handler backs off to 100 ms, and would sleep through the pauses that a staged import leaves.
const LOCK_POLL: Duration = Duration::from_millis(1);
const LOCK_POLLS: i32 = 60_000;

pub(crate) struct Sqlite(Connection);

impl Sqlite {
    /// Opens or creates the file. Nothing is changed in it until `prepare` has accepted it.
    pub fn open(path: &Path, prepare: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        // An absolute path is never read as a `file:` URI or as `:memory:`.
        let path = std::path::absolute(path)?;
        create_private(&path)?;
        let mut connection =
            Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(64);
        // Closing would otherwise fold the write-ahead log into a file that we refuse.
        let mut log = fs::canonicalize(&path)?.into_os_string();
        log.push("-wal");
        let has_log = Path::new(&log).exists();
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
        let db = Self(connection);
        prepare(&db)?;
        db.0.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        db.use_write_ahead_log()?;
        db.0.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -8000;
             PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432;",
        )?;
        Ok(db)
    }

    fn use_write_ahead_log(&self) -> Result<()> {
        // Changing the mode does not call the busy handler, and two commands may create a store at once.
        for attempt in 0.. {
            let mode = self.0.pragma_update_and_check(None, "journal_mode", "wal", |row| row.get::<_, String>(0));
            match mode.map_err(Error::from) {
                Ok(mode) if mode == "wal" => break,
                Ok(_) => return Err(Error::Database("this file system cannot hold a write-ahead log".into())),
                Err(Error::Busy) if wait_for_lock(attempt) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Creates a missing file for its owner alone. SQLite gives its side files the same mode.
///
/// An existing file is not opened here: closing it would drop every lock that this process holds on it.
fn create_private(path: &Path) -> Result<()> {
    if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
        fs::create_dir_all(folder)?;
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        // SQLite takes a file of one byte for an empty one, and would write over it.
        Err(_) => match fs::metadata(path)? {
            file if file.is_file() && file.len() != 1 => Ok(()),
            _ => Err(Error::NotAStore),
        },
    }
}

fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(LOCK_POLL);
    attempts < LOCK_POLLS
}

impl Database for Sqlite {
    fn begin(&self, access: Access) -> Result<()> {
        // A deferred transaction that goes on to write can fail at once, without waiting for the lock.
        self.execute(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[]).map(drop)
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn rollback(&self) {
        // After some failures, a full disk among them, SQLite has rolled back already.
        self.execute("ROLLBACK", &[]).ok();
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params_from_iter(params))?)
    }

    fn query(&self, sql: &str, params: &[Value], visit: &mut dyn FnMut(&dyn Row) -> Result<()>) -> Result<()> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    fn insert_rows(&self, table: &str, width: usize, values: &[Value]) -> Result<()> {
        let placeholders = vec!["?"; width].join(",");
        let mut statement = self.0.prepare_cached(&format!("INSERT INTO {table} VALUES ({placeholders})"))?;
        for row in values.chunks_exact(width) {
            statement.execute(params_from_iter(row))?;
        }
        Ok(())
    }

    fn contents(&self) -> Result<Contents> {
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_application_id, pragma_user_version";
        Ok(match self.0.query_row(sql, [], |row| <(i64, i64, i64)>::try_from(row))? {
            (APPLICATION_ID, format, _) => Contents::Store { format },
            (0, 0, 0) => Contents::Nothing,
            _ => Contents::Foreign,
        })
    }

    fn migrate(&self, script: &str, format: i64) -> Result<()> {
        self.0.execute_batch(script)?;
        self.0.pragma_update(None, "application_id", APPLICATION_ID)?;
        Ok(self.0.pragma_update(None, "user_version", format)?)
    }
}

impl Row for rusqlite::Row<'_> {
    fn value(&self, column: usize) -> Result<Value<'_>> {
        match self.get_ref(column)? {
            ValueRef::Null => Ok(Value::Null),
            ValueRef::Integer(n) => Ok(Value::Integer(n)),
            ValueRef::Text(bytes) => std::str::from_utf8(bytes).map(Value::Text).map_err(|_| Error::Damaged("text")),
            ValueRef::Blob(bytes) => Ok(Value::Blob(bytes)),
            ValueRef::Real(_) => Err(Error::Damaged("number")),
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match *self {
            Value::Null => assign.assign_null(),
            Value::Integer(n) => assign.assign_int(n),
            Value::Text(text) => assign.assign_transient_text(text),
            Value::Blob(bytes) => assign.assign_transient_blob(bytes),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::NotAStore,
            Some(ErrorCode::DatabaseBusy) => Self::Busy,
            _ => Self::Database(error.to_string()),
        }
    }
}
