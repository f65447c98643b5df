//! Accepts connections until a signal comes or the device is lost, and then finishes what it accepted.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::state::Server;
use crate::interrupt;

/// Further clients wait in the system's backlog.
const MAX_CONNECTIONS: usize = 900;
/// A connection is closed if it sends no whole head, or reads none of its answer, for this long.
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// After the device is lost, /health says so for this long.
const FAILING_FOR: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);

pub async fn serve(
    listener: std::net::TcpListener,
    router: Router,
    server: &Server,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let connections = GracefulShutdown::new();
    let mut lost_at = None;
    while !interrupt::was_asked_for()
        && lost_at.is_none_or(|at: Instant| at.elapsed() < FAILING_FOR)
    {
        if server.check_health().is_err() {
            lost_at.get_or_insert_with(Instant::now);
        }
        let accept = async { (slots.clone().acquire_owned().await, listener.accept().await) };
        let Ok((slot, accepted)) = timeout(TICK, accept).await else { continue };
        // The process may be out of file descriptors for now.
        let Ok((stream, _)) = accepted else {
            sleep(TICK).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let mut stream = Box::pin(TimeoutWriter::new(stream));
        stream.as_mut().set_timeout_pinned(Some(MAX_SILENCE));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(MAX_SILENCE)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        let connection = connections.watch(connection);
        tokio::spawn(async move {
            // A connection fails only by its client's doing.
            let _ = connection.await;
            drop(slot);
        });
    }
    drop(listener);
    let mut closed = std::pin::pin!(connections.shutdown());
    while server.held_requests() > 0 {
        if timeout(TICK, &mut closed).await.is_ok() {
            return Ok(());
        }
    }
    // The last answers are still being read.
    let _ = timeout(MAX_SILENCE, closed).await;
    Ok(())
}
