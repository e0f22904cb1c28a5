pub mod changes;
pub mod docs;
pub mod export;
pub mod history;
pub mod matching;
pub mod rows;
pub mod stats;
pub mod status;
