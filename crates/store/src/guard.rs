//! The operator's guard rules.

use hostintel_model::{Guard, Rule};

use crate::db::{Transaction, values};
use crate::{Change, Error, Result, Store, View};

const INSERT: &str = "INSERT INTO guard_rules VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";

impl Store {
    /// Returns whether the rule is new.
    pub fn add_guard_rule(&mut self, rule: &Rule) -> Result<bool> {
        self.change_single_rule(INSERT, "guard add", rule)
    }

    /// Returns whether there was such a rule among those added one at a time.
    pub fn remove_guard_rule(&mut self, rule: &Rule) -> Result<bool> {
        let delete = "DELETE FROM guard_rules WHERE list = ?1 AND value = ?2 AND subtree = ?3";
        self.change_single_rule(delete, "guard remove", rule)
    }

    fn change_single_rule(&self, sql: &str, action: &str, rule: &Rule) -> Result<bool> {
        let tx = self.write()?;
        if execute(&tx, sql, Guard::SINGLE_RULES, rule)? == 0 {
            return Ok(false);
        }
        self.log(&tx, &Change::GuardList(Guard::SINGLE_RULES.to_owned()))?;
        self.audit(&tx, action, &rule.to_string(), rule.kind())?;
        tx.commit().map(|()| true)
    }
}

fn execute(tx: &Transaction, sql: &str, list: &str, rule: &Rule) -> Result<usize> {
    tx.execute(sql, &values![list, &rule.to_string(), matches!(rule, Rule::Subtree(_))])
}

impl View<'_> {
    /// The name and size of each list that has a rule.
    pub fn guard_lists(&self) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT list, count(*) FROM guard_rules GROUP BY list ORDER BY list";
        self.0.all(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn guard_rules(&self, list: &str) -> Result<Vec<Rule>> {
        let sql = "SELECT value, subtree FROM guard_rules WHERE list = ?1 ORDER BY value, subtree";
        self.0.all(sql, &values![list], |row| {
            Rule::parse(row.get(0)?, row.get(1)?).map_err(|_| Error::Damaged("guard rule"))
        })
    }

    pub fn guard(&self) -> Result<Guard> {
        let mut guard = Guard::default();
        for (list, _) in self.guard_lists()? {
            guard.set_list(&list, self.guard_rules(&list)?);
        }
        Ok(guard)
    }
}
