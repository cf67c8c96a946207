//! `refschema`: the schema-evolution service.

mod settings;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use refschema::Workers;
use refschema::isolation::{self, Isolated};
use refschema_engine::Engine;
use refschema_postgres::Postgres;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::settings::{Cli, Command, Serve};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TOKEN_VARIABLE: &str = "REFSCHEMA_ADMIN_TOKEN";
/// How long a shutdown waits for requests and batches that are under way.
const GRACE: Duration = Duration::from_secs(20);

fn main() -> ExitCode {
    let Cli { command, json } = Cli::parse();
    let outcome = match command {
        Command::RenderLayout => isolation::render_layout().map_err(Into::into),
        Command::Serve(settings) => {
            tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
                let outcome = runtime.block_on(serve(&settings, json));
                runtime.shutdown_background();
                outcome
            })
        }
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if json {
        println!("{}", json!({"error": format!("{error:#}")}));
    }
    eprintln!("error: {error:#}");
    ExitCode::from(2)
}

async fn open(settings: &Serve) -> Result<Engine> {
    let mut engine = Engine::in_memory((&settings.budgets).into())?;
    if let Some(url) = &settings.database {
        let storage = Postgres::connect(url, &settings.namespace).await;
        engine = engine.with_storage(Arc::new(storage.context("cannot use the --database")?));
    }
    match std::env::var(TOKEN_VARIABLE) {
        Ok(secret) => engine.bootstrap(&secret).await.context(TOKEN_VARIABLE)?,
        Err(_) if engine.has_tokens().await? => {}
        Err(_) => bail!(
            "nobody could sign in; choose the first administrator's token with\n  \
             export {TOKEN_VARIABLE}=$(openssl rand -hex 32)"
        ),
    }
    if settings.example {
        refschema::load_example(&engine).await?;
    }
    Ok(engine.with_renderer(Arc::new(Isolated::new(std::env::current_exe()?))))
}

async fn serve(settings: &Serve, json: bool) -> Result<()> {
    let listener = TcpListener::bind(settings.listen).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {}; choose another --listen", settings.listen)
    })?;
    let (address, engine) = (listener.local_addr()?, open(settings).await?);
    let signalled = shutdown_signal()?;

    let url = format!("http://{address}");
    let storage = if settings.database.is_some() { "postgres" } else { "memory" };
    if json {
        println!(
            "{}",
            json!({"url": url, "storage": storage, "durable": settings.database.is_some()})
        );
    } else {
        println!("Listening on {url}/api/v1, with storage in {storage}");
    }
    if settings.database.is_none() {
        eprintln!(
            "This server keeps nothing: all data is lost when it stops. Use --database to keep it."
        );
    }
    if !address.ip().is_loopback() {
        eprintln!("Tokens reach this address unencrypted. Put a TLS proxy in front of it.");
    }

    let (work_queued, closing) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let workers = Workers::start(&engine, settings.workers.into(), &work_queued);
    let requests = axum::serve(listener, refschema::router(engine, work_queued));
    let requests = requests.with_graceful_shutdown(closing.clone().notified_owned());
    let requests = tokio::spawn(requests.into_future());
    signalled.await;
    closing.notify_one();
    if tokio::time::timeout(GRACE, futures::future::join(requests, workers.stop())).await.is_err() {
        eprintln!(
            "Stopped without waiting longer than {GRACE:?}; unfinished changes are rolled back."
        );
    }
    Ok(())
}

/// Listens from the call on, so that a signal sent after the address is printed is never missed.
#[cfg(unix)]
fn shutdown_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
