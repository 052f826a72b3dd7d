//! Peers that are slow or odd, over real sockets.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use futures::{StreamExt, stream};
use reelq_core::Duration;
use reelq_providers::{Network, Reach, Request, Transport};
use reelq_tests::{ADMIN_KEY, Server, reelq, sleep_ms};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::scenario;

/// A server that gives every connection these bytes and then keeps it open. It counts its connections.
async fn peer(answer: Vec<u8>) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let count = Arc::new(AtomicUsize::new(0));
    let counted = count.clone();
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            counted.fetch_add(1, Ordering::SeqCst);
            _ = socket.read(&mut [0; 4096]).await;
            _ = socket.write_all(&answer).await;
            open.push(socket);
        }
    });
    (url, count)
}

#[test]
fn a_body_that_trickles_is_refused_after_half_a_minute() {
    scenario("", async |world| {
        let drops = stream::repeat(" ").then(async |drop| {
            sleep_ms(1000).await;
            Ok::<_, std::io::Error>(drop)
        });
        let body = reelq_api::read_body(Body::from_stream(drops), 1000);
        let began = world.chaos.now();
        assert_eq!(body.await.unwrap_err().status(), 408);
        assert!(world.chaos.now().since(began) <= Duration::seconds(31));
    });
}

#[tokio::test]
async fn a_body_keeps_none_of_the_buffers_that_its_bytes_came_in() {
    let buffer = bytes::Bytes::from(vec![b' '; 4096]);
    let drops = stream::iter(0..100).map(|index| buffer.slice(index..=index)).collect::<Vec<_>>().await;
    let last = buffer.clone();
    drop(buffer);
    let end = stream::once(async move { Ok(if last.is_unique() { "ok" } else { "no" }.into()) });
    let body = Body::from_stream(stream::iter(drops).map(Ok::<_, std::io::Error>).chain(end));
    assert!(reelq_api::read_body(body, 1000).await.unwrap().ends_with(b"ok"));
}

#[tokio::test]
async fn one_tenants_hanging_endpoint_takes_only_its_share_of_the_deliveries() {
    let policy = "pools.polled = { poll_every = '20ms', slots = 50 }\nplans.pro.max_active = 50";
    let server = Server::new(policy, Duration::default()).await;
    let _process = server.start().await;
    let (hanging, hung) = peer(Vec::new()).await;
    let (prompt, heard) = peer(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n".into()).await;
    for (name, url, orders) in [("slow", hanging, 100), ("other", prompt, 1)] {
        let key = server.tenant(name).await;
        server.call("PUT", "/v1/webhook", &key, "", json!({ "url": url })).await;
        for number in 0..orders {
            let id = server.create(&key, "polled", &format!("{name} {number}")).await;
            server.call("POST", &format!("/v1/tasks/{id}/cancel"), &key, "", json!({})).await;
        }
    }
    while heard.load(Ordering::SeqCst) == 0 {
        sleep_ms(20).await;
    }
    // After their time-out the endpoint is left alone, so the count cannot grow later either.
    assert!((1..=33).contains(&hung.load(Ordering::SeqCst)), "{hung:?}");
}

#[tokio::test]
async fn a_compressed_reply_is_read() {
    // The gzip of `{"id":"a"}`, as one stored block.
    let gzip = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x0a\0\xf5\xff{\"id\":\"a\"}\x43\xe6\xa4\x9a\x0a\0\0\0";
    let head = format!("HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: {}\r\n\r\n", gzip.len());
    let (url, _) = peer([head.as_bytes(), gzip].concat()).await;
    let response = Network::new(Reach::PublicAndLoopback).send(Request::get(url.parse().unwrap())).await.unwrap();
    assert_eq!(response.read().await.unwrap().body, json!({ "id": "a" }));
}

#[tokio::test]
async fn a_command_sends_nothing_for_loopback_to_a_proxy() {
    let server = Server::new("", Duration::default()).await;
    let _process = server.start().await;
    let (proxy, used) = peer(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n".into()).await;
    for url in [server.url.clone(), server.url.replace("127.0.0.1", "localhost")] {
        let mut command = reelq(server.folder.path());
        command.args(["tenant", "list", "--url", &url]).env("REELQ_ADMIN_KEY", ADMIN_KEY);
        let listed = command.envs([("HTTP_PROXY", &proxy), ("ALL_PROXY", &proxy)]).output().await.unwrap();
        assert_eq!((listed.status.success(), used.load(Ordering::SeqCst)), (true, 0), "{url}");
    }
}
