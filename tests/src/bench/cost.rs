//! What a task costs on AWS, from counted units.

use futures::future::join_all;
use serde::Serialize;

use super::measure;
use crate::sleep_ms;

// US dollars for a million, in us-east-1 in late 2026.
const WRITE_UNITS: f64 = 0.625;
const READ_UNITS: f64 = 0.125;
const SQS_REQUESTS: f64 = 0.40;
const INVOCATIONS: f64 = 0.20;
const GIGABYTE_SECONDS: f64 = 16.6667;
const HTTP_REQUESTS: f64 = 1.00;
/// The template's `MemorySize`.
const GIGABYTES: f64 = 0.5;

/// US dollars for a thousand tasks.
#[derive(Debug, Serialize)]
pub struct Cost {
    pub total: f64,
    pub dynamodb: f64,
    pub sqs: f64,
    pub lambda: f64,
    pub gateway: f64,
    pub write_units_a_task: f64,
    pub read_units_a_task: f64,
}

/// A task a second from ten tenants: its order, ten polls, its copy, a request for its link, and its deletion.
/// No message shares a receive, a delete or an invocation with another, as some would on AWS.
pub fn of_a_thousand(tasks: u64) -> Cost {
    let policy = "keep_results = '1m'\nkeep_tasks = '3m'\npools.polled.slots = 200\nplans.pro.max_active = 50";
    measure(1, policy, async |world| {
        world.renders_take(90_900, 90_900);
        let clients =
            &join_all((0..10).map(|number| async move { world.tenant(&format!("tenant-{number}")).await })).await;
        let (usage, traffic) = (world.table.usage(), world.lambda.traffic());
        join_all((0..tasks).map(|number| async move {
            sleep_ms(world.chaos.between(0, tasks * 1000)).await;
            let client = world.chaos.choose(clients);
            let id = client.create(&format!("{number} {}", "A cat surfs at dawn. ".repeat(10))).await;
            world.until("it is ready", || world.state(&id) == "ready").await;
            client.get(&format!("/v1/tasks/{id}/result")).await;
        }))
        .await;
        let polls = world.provider.requests("GET https://gateway.test/v1/video/generations/").len() as u64;
        assert!(polls >= 10 * tasks, "only {polls} polls were made");
        sleep_ms(250_000).await;
        assert!(!world.table.dump().iter().any(|item| item.contains("TASKS#")), "some tasks were not deleted");

        let (used, sent) = (world.table.usage(), world.lambda.traffic());
        let (writes, reads) = (used.write_units - usage.write_units, used.read_units - usage.read_units);
        let price = |millionths: f64| millionths / 1000.0 / tasks as f64;
        let dynamodb = price(writes * WRITE_UNITS + reads * READ_UNITS);
        let sqs =
            price((sent.sends - traffic.sends + 2 * (sent.deliveries - traffic.deliveries)) as f64 * SQS_REQUESTS);
        let seconds = (sent.invocation_ms - traffic.invocation_ms) as f64 / 1000.0;
        let lambda = price(
            (sent.invocations - traffic.invocations) as f64 * INVOCATIONS + seconds * GIGABYTES * GIGABYTE_SECONDS,
        );
        let gateway = price((sent.http_requests - traffic.http_requests) as f64 * HTTP_REQUESTS);
        let (write_units_a_task, read_units_a_task) = (writes / tasks as f64, reads / tasks as f64);
        Cost {
            total: dynamodb + sqs + lambda + gateway,
            dynamodb,
            sqs,
            lambda,
            gateway,
            write_units_a_task,
            read_units_a_task,
        }
    })
}
