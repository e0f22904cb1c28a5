//! Values in PostgreSQL's binary format: as parameters, as rows of a COPY, and as results.
//!
//! PostgreSQL's text cannot hold a NUL, and SQLite's can. So U+0000 is stored as U+0001 U+0001, and U+0001 as
//! U+0001 U+0002, which keeps both the text and its order.

use bytes::{BufMut, BytesMut};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::db::{Row, Value};
use crate::{Error, Result};

type Failure = Box<dyn std::error::Error + Sync + Send>;

const ESCAPE: u8 = 1;
/// The signature, no flags, and no extension.
pub(super) const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const COPY_TRAILER: &[u8] = b"\xff\xff";

impl Value<'_> {
    /// The type to declare for it. That of a NULL is left to the server.
    pub(super) fn postgres_type(&self) -> Type {
        match self {
            Self::Null => Type::UNKNOWN,
            Self::Integer(_) => Type::INT8,
            Self::Text(_) => Type::TEXT,
            Self::Blob(_) => Type::BYTEA,
        }
    }

    pub(super) fn fits(&self, declared: &Type) -> bool {
        matches!(self, Self::Null) || self.postgres_type() == *declared
    }

    fn put(&self, out: &mut BytesMut) -> IsNull {
        match *self {
            Self::Null => return IsNull::Yes,
            Self::Integer(n) => out.put_i64(n),
            Self::Text(text) if text.bytes().any(|byte| byte <= ESCAPE) => {
                out.put_slice(text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01").as_bytes());
            }
            Self::Text(text) => out.put_slice(text.as_bytes()),
            Self::Blob(bytes) => out.put_slice(bytes),
        }
        IsNull::No
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        Ok(self.put(out))
    }

    /// A statement is chosen by [`Value::fits`].
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

pub(super) fn put_copy_row(row: &[Value], out: &mut BytesMut) -> Result<()> {
    let too_large = |_| Error::Database("a row is too large for PostgreSQL".to_owned());
    out.put_i16(row.len().try_into().map_err(too_large)?);
    for value in row {
        out.put_i32(-1);
        let start = out.len();
        if let IsNull::No = value.put(out) {
            let length = i32::try_from(out.len() - start).map_err(too_large)?;
            out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
    }
    Ok(())
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Self::Integer(bool::from_sql(kind, raw)?.into()),
            Type::NUMERIC => Self::Integer(whole_number(raw).ok_or("not a whole number")?),
            Type::TEXT => Self::Text(str::from_utf8(raw)?),
            Type::BYTEA => Self::Blob(raw),
            _ => return Err("not a type of ours".into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// What `sum` gives: a count of digits, the first one's power, a sign, a scale, and digits to the base 10,000.
fn whole_number(raw: &[u8]) -> Option<i64> {
    let [_, power, sign @ ([0, 0] | [0x40, 0]), [0, 0], digits @ ..] = raw.as_chunks().0 else { return None };
    let sign = if sign[0] == 0 { 1 } else { -1 };
    (0..=usize::from(u16::from_be_bytes(*power))).try_fold(0_i64, |sum, place| {
        let digit = digits.get(place).map_or(0, |digit| u16::from_be_bytes(*digit));
        sum.checked_mul(10_000)?.checked_add(sign * i64::from(digit))
    })
}

pub(super) struct ResultRow {
    row: tokio_postgres::Row,
    /// The texts that held an escape, by column. There are almost never any.
    unescaped: Vec<(usize, String)>,
}

impl ResultRow {
    pub fn new(row: tokio_postgres::Row, text_columns: &[usize]) -> Self {
        let unescaped = text_columns.iter().filter_map(|&column| match row.try_get(column) {
            Ok(Value::Text(text)) if text.as_bytes().contains(&ESCAPE) => {
                Some((column, text.replace("\x01\x01", "\0").replace("\x01\x02", "\x01")))
            }
            _ => None,
        });
        Self { unescaped: unescaped.collect(), row }
    }
}

impl Row for ResultRow {
    fn value(&self, column: usize) -> Result<Value<'_>> {
        match self.unescaped.iter().find(|(escaped, _)| *escaped == column) {
            Some((_, text)) => Ok(Value::Text(text)),
            None => self.row.try_get(column).map_err(|_| Error::Damaged("value")),
        }
    }
}
