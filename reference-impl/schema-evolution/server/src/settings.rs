//! The command line.

use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use refschema_engine::Budgets;

/// Tightens the JSON Schemas of stored records without rewriting them
#[derive(Parser)]
#[command(name = "refschema", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve the REST API
    ///
    /// The first administrator's bearer token is read from REFSCHEMA_ADMIN_TOKEN.
    Serve(Box<Serve>),
    #[command(hide = true)]
    RenderLayout,
}

#[derive(Args)]
pub struct Serve {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", env = "REFSCHEMA_LISTEN")]
    pub listen: SocketAddr,
    /// Keep data in PostgreSQL, as in postgres://user@host/database [default: keep nothing]
    #[arg(long, value_name = "URL", env = "REFSCHEMA_DATABASE", hide_env_values = true)]
    pub database: Option<String>,
    /// The PostgreSQL schema that holds the tables
    #[arg(long, value_name = "NAME", env = "REFSCHEMA_NAMESPACE")]
    #[arg(default_value = refschema_postgres::DEFAULT_NAMESPACE)]
    pub namespace: String,
    /// Load four example classes and ten objects
    #[arg(long)]
    pub example: bool,
    /// How many scans run at once
    #[arg(long, value_name = "N", default_value_t = 2, env = "REFSCHEMA_WORKERS")]
    #[arg(value_parser = clap::value_parser!(u8).range(..=8))]
    pub workers: u8,
    #[command(flatten)]
    pub budgets: BudgetFlags,
}

macro_rules! budget_flags {
    ($($(#[$about:meta])+ $name:ident: $type:ty,)+) => {
        #[derive(Args)]
        #[command(next_help_heading = "Budgets")]
        pub struct BudgetFlags {
            $($(#[$about])+
            #[arg(long, value_name = "N", default_value_t = Budgets::default().$name)]
            $name: $type,)+
            /// How long a worker may stay silent before its task is taken over
            #[arg(long, value_name = "N", default_value_t = Budgets::default().lease.as_secs())]
            lease_seconds: u64,
        }

        impl From<&BudgetFlags> for Budgets {
            fn from(flags: &BudgetFlags) -> Self {
                Self { $($name: flags.$name,)+ lease: Duration::from_secs(flags.lease_seconds) }
            }
        }
    };
}

budget_flags! {
    /// The size of a schema
    schema_bytes: usize,
    /// JSON values in a schema, and its subschemas with references expanded
    schema_nodes: usize,
    /// The size of an object that is validated
    object_bytes: usize,
    /// JSON values in an object that is validated
    object_nodes: usize,
    /// Nesting of a schema or an object
    depth: usize,
    /// An object's values multiplied by the schema's subschemas
    validation_work: usize,
    /// Backtracking steps of one pattern
    regex_backtracks: usize,
    /// Objects in one batch of a scan
    batch_rows: usize,
    /// The size of one batch of a scan
    batch_bytes: usize,
    /// The size of an analysis with its findings
    report_bytes: usize,
    /// The size of the findings in an HTML report
    html_assembly_bytes: usize,
    /// The size of an HTML report
    html_bytes: usize,
    /// Steps of a report layout
    template_fuel: u64,
    /// Nesting of a report layout
    template_recursion: usize,
    /// The size of a backup or an import
    backup_bytes: usize,
}
