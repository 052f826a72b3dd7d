//! `reelq provider check`: tests a policy's pools against the real providers.

mod trial;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use reelq_core::internal::{Account, Route};
use reelq_core::{Duration, Model, ModelName, PoolName, Prompt, Role, SecretName, Unanswered};
use reelq_engine::{Clock, SecretId, SystemClock};
use reelq_providers::{Network, Provider, Reach, Render, fetch_public_keys, public_keys_url};
use serde::Serialize;

use crate::environment::Environment;
use crate::output::{Output, confirm_spending};

pub const PROMPT: &str = "A red paper boat drifts across a calm pond.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Test each pool's key and each model's mapping, at no cost. Keys come from the same variables as for `serve`.
    Check(Options),
}

#[derive(clap::Args)]
pub struct Options {
    /// The policy file
    file: PathBuf,
    /// Check this pool only
    #[arg(long)]
    pool: Option<PoolName>,
    /// Check this model only
    #[arg(long)]
    model: Option<ModelName>,
    /// Also render one clip, the shortest and cheapest, after showing its price
    #[arg(long)]
    spend: bool,
    /// Spend without asking
    #[arg(long, requires = "spend")]
    yes: bool,
    /// Also allow plain HTTP on loopback, for a stand-in provider
    #[arg(long)]
    allow_loopback: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Broken,
    Untested,
}

/// What was found of one part of the contract.
#[derive(Serialize)]
struct Finding {
    pool: PoolName,
    account: SecretName,
    part: String,
    verdict: Verdict,
    detail: String,
}

struct Checker<'a> {
    name: &'a PoolName,
    account: Account<'a>,
    environment: &'a Environment,
    network: &'a Network,
    findings: &'a mut Vec<Finding>,
}

pub async fn check(options: &Options, output: Output) -> anyhow::Result<()> {
    let (policy, _) = crate::own_files::read_policy(&options.file)?;
    let environment = Environment::read()?;
    let reach = if options.allow_loopback { Reach::PublicAndLoopback } else { Reach::Public };
    let routes = Vec::from_iter(policy.routes());
    let models = options.models(&routes)?;
    let network = Network::new(reach);
    let mut findings = Vec::new();
    let mut shown = 0;
    for (name, pool) in &policy.pools {
        let models: Vec<_> = models.iter().copied().filter(|(_, model)| model.pool == *name).collect();
        if models.is_empty() {
            continue;
        }
        reach.require_pool(pool).map_err(|cause| anyhow::anyhow!("pools.{name}.base_url: {cause}"))?;
        let accounts = pool.each_account();
        for account in accounts.iter().copied() {
            Checker { name, account, environment: &environment, network: &network, findings: &mut findings }
                .at_no_cost(&models)
                .await;
        }
        let mut checker = Checker {
            name,
            account: accounts[0],
            environment: &environment,
            network: &network,
            findings: &mut findings,
        };
        if options.spend && checker.findings.iter().all(|finding| finding.verdict != Verdict::Broken) {
            let clip = trial::Clip::shortest(&models).context("--spend needs a model that takes a prompt alone")?;
            if !output.json {
                print(checker.findings, output);
                shown = checker.findings.len();
            }
            if confirm_spending(&clip.quote(pool, &policy.currency), options.yes)? {
                checker.render(&clip).await;
            } else {
                checker.note("submit", Verdict::Untested, "nothing was spent; answer yes, or add --yes");
            }
        }
    }
    print(&findings[shown..], output);
    let broken = findings.iter().filter(|finding| finding.verdict == Verdict::Broken).count();
    ensure!(broken == 0, "{broken} of {} checks failed", findings.len());
    Ok(())
}

fn print(findings: &[Finding], output: Output) {
    let columns =
        [("pool", "/pool"), ("account", "/account"), ("part", "/part"), ("verdict", "/verdict"), ("detail", "/detail")];
    output.table(&serde_json::json!(findings), &columns, "");
}

impl Options {
    /// Each model once for each of its routes, as that seller makes it.
    fn models<'a>(&self, routes: &'a [Route]) -> anyhow::Result<Vec<(&'a ModelName, &'a Model)>> {
        let is_wanted = |(name, model): &(&ModelName, &Model)| {
            self.model.as_ref().is_none_or(|wanted| wanted == *name)
                && self.pool.as_ref().is_none_or(|wanted| *wanted == model.pool)
        };
        let all = || routes.iter().map(|route| (route.name, &*route.model));
        let models: Vec<_> = all().filter(is_wanted).collect();
        let known: Vec<_> = all().map(|(name, model)| format!("{name} in {}", model.pool)).collect();
        let (_, first) =
            models.first().with_context(|| format!("no such model or pool; the file has: {}", known.join(", ")))?;
        let is_one_pool = models.iter().all(|(_, model)| model.pool == first.pool);
        ensure!(is_one_pool || !self.spend, "--spend renders one clip; choose where with --pool or --model");
        Ok(models)
    }
}

impl<'a> Checker<'a> {
    fn note(&mut self, part: &str, verdict: Verdict, detail: impl Into<String>) {
        self.findings.push(Finding {
            pool: self.name.clone(),
            account: self.account.secret.clone(),
            part: part.to_owned(),
            verdict,
            detail: detail.into(),
        });
    }

    /// Notes a part as holding or broken, and says which.
    fn judge(&mut self, part: &str, result: Result<String, String>) -> bool {
        let holds = result.is_ok();
        self.note(part, if holds { Verdict::Ok } else { Verdict::Broken }, result.unwrap_or_else(|cause| cause));
        holds
    }

    fn provider(&self, model: &'a Model, secret: &SecretId) -> Option<Provider<'a>> {
        Some(Provider::on_account(self.account, model, self.environment.get(secret)?.clone(), self.network))
    }

    fn key(&self) -> SecretId {
        SecretId::api_key(self.account)
    }

    async fn at_no_cost(&mut self, models: &[(&ModelName, &'a Model)]) {
        if !self.check_key(models[0].1).await {
            return;
        }
        for (name, model) in models {
            let has_variant = model.with_image.as_ref().is_some_and(|variant| variant.provider_model.is_some());
            if !has_variant {
                self.check_model(&format!("model {name}"), model, &[false, true]).await;
                continue;
            }
            self.check_model(&format!("model {name}"), model, &[false]).await;
            self.check_model(&format!("model {name} with an image"), model, &[true]).await;
        }
        self.check_look_up(models[0].1).await;
        self.check_callbacks().await;
    }

    async fn check_key(&mut self, model: &'a Model) -> bool {
        let variable = self.key().variable();
        let Some(provider) = self.provider(model, &self.key()) else {
            return self.judge("key", Err(format!("{variable} is not set")));
        };
        let result = provider.try_key(&variable).await;
        self.judge("key", result)
    }

    /// Compares every length, size, option and role with one of the provider's descriptions. `frames` says whether
    /// that is for orders with frames, without them, or both.
    async fn check_model(&mut self, part: &str, model: &'a Model, frames: &[bool]) {
        let prompt = Prompt::from(PROMPT.to_owned());
        let files = |has_frames: &bool| -> Vec<_> {
            let roles = model.roles().into_keys().filter(|role| *has_frames || !Role::FRAMES.contains(role));
            roles.map(|role| (role, self.account.pool.base_url.clone())).collect()
        };
        let takes_text = model.inputs.contains(&reelq_core::Input::Text);
        let sets: Vec<_> = frames.iter().map(files).filter(|files| takes_text || !files.is_empty()).collect();
        let mut renders = Vec::new();
        for (seconds, size) in model.seconds.iter().flat_map(|seconds| model.sizes.iter().map(|size| (*seconds, size)))
        {
            renders.extend(sets.iter().map(|images| Render { prompt: &prompt, seconds, size, images, callback: None }));
        }
        let Some(provider) = self.provider(model, &self.key()) else { return };
        let provider = provider.with_image(frames == [true]);
        let result = match provider.objections(&renders).await {
            Ok(None) => {
                Ok("it is on offer; the provider does not describe its inputs, so only --spend tests them".to_owned())
            }
            Ok(Some(objections)) if objections.is_empty() => {
                Ok("every order fits the provider's description".to_owned())
            }
            Ok(Some(objections)) => Err(objections.join("; ")),
            Err(error) => Err(format!("its description cannot be read: {error}")),
        };
        self.judge(part, result);
    }

    async fn check_look_up(&mut self, model: &'a Model) {
        let Some(secret) = SecretId::look_up_key(self.account) else { return };
        let Some(provider) = self.provider(model, &secret) else {
            let verdict = if self.account.pool.exclusive_account { Verdict::Broken } else { Verdict::Untested };
            return self.note("look-up", verdict, format!("{} is not set", secret.variable()));
        };
        let now = SystemClock.now();
        let result = match provider.recent_jobs((now - Duration::minutes(10), now)).await {
            Ok(listing) if listing.date.is_some_and(|theirs| !Unanswered::clocks_agree(SystemClock.now(), theirs)) => {
                Err(format!(
                    "the provider's clock and this machine's differ by {} or more",
                    Unanswered::CLOCK_TOLERANCE
                ))
            }
            Ok(listing) if listing.date.is_none() && self.account.pool.exclusive_account => {
                Err("the list comes with no Date header, without which no job is matched".to_owned())
            }
            Ok(listing) => Ok(format!("the list has {} jobs from the last ten minutes", listing.jobs.len())),
            Err(error) => Err(format!("the list cannot be read with {}: {error}", secret.variable())),
        };
        self.judge("look-up", result);
    }

    /// A callback needs a public address, so only what verifies one is checked here.
    async fn check_callbacks(&mut self) {
        if let Some(url) = public_keys_url(self.account.pool) {
            let found = fetch_public_keys(self.network, &url).await.filter(|keys| !keys.is_empty());
            self.judge("signing keys", found.map(|_| "they can be read".to_owned()).ok_or(format!("{url} has none")));
        }
        let unset = SecretId::signing_key(self.account).filter(|secret| self.environment.get(secret).is_none());
        if reelq_providers::abilities(self.account.pool.provider).callbacks.is_some() {
            let unset = unset.map(|secret| format!("{} is not set, so they will be refused", secret.variable()));
            self.note(
                "callbacks",
                Verdict::Untested,
                unset.unwrap_or("they need a running reelq with a public URL".to_owned()),
            );
        }
    }
}
