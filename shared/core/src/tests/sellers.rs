//! What a policy says of a model's other sellers.

use super::planning::queue;
use super::*;
use crate::internal::Route;

/// `video` with options and a role, and a second seller with these terms. A third pool sells only a model of its own.
fn policy(terms: &str) -> Arc<Policy> {
    let model = format!(
        "inputs = ['text', 'image']
        options.avoid = {{ type = 'text', longest = 99, cost = '1', cost_per_second = '1' }}
        options.style = {{ type = 'choice', choices.anime = {{ price = '0.5', cost = '1', cost_per_second = '1' }} }}
        routes = [{{ pool = 'spare', provider_model = 'resold', sizes = [{{ size = '720p', cost = '0.3' }}], {terms} }}]
        fallback = 'third'
        [models.video.media.reference]
        type = 'image'
        field = 'images[]'
        most = 4
        largest_mb = 9.0
        cost = '1'
        cost_per_second = '1'
        [pools.third]
        provider = 'replicate'
        base_url = 'https://third.test'
        secret = 'third'
        slots = 9
        [models.third]
        pool = 'third'
        provider_model = 'acme/third'
        inputs = ['text', 'image']
        seconds = [5, 10]
        sizes = [{{ size = '720p', price_per_second = '0.1', cost_per_second = '0.05' }}]"
    );
    let costs = ("\"0.1\" }]", "'0.1', cost = '0.4' }]");
    queue(&[costs, ("fallback = \"other\"", &model), ("russiaapi", "replicate")]).policy
}

fn resold(policy: &Policy) -> Route<'_> {
    policy.route(&"video".parse().unwrap(), 1).unwrap()
}

#[test]
fn a_seller_has_its_own_costs_and_limits_at_the_models_prices() {
    let costs = "cost = '0.01', cost_per_second = '0.02'";
    let policy = policy(&format!(
        "options = {{ avoid = {{ longest = 9, {costs} }}, style = {{ choices = {{ anime = {{ {costs} }} }} }} }}, \
         media = {{ reference = {{ field = 'images[]', most = 2, largest_mb = 1.0, {costs} }} }}"
    ));
    let route = resold(&policy);
    let (avoid, anime) = (&route.model.options["avoid"], &route.model.options["style"].choices["anime"]);
    let reference = route.model.media.values().next().unwrap();
    let its_own = (Some(money("0.01")), Some(money("0.02")));
    assert_eq!(((avoid.cost, avoid.cost_per_second), avoid.longest), (its_own, Some(9)));
    assert_eq!(((anime.cost, anime.cost_per_second), anime.price), (its_own, money("0.5")));
    assert_eq!((reference.cost, reference.cost_per_second), its_own);
    assert_eq!((reference.most, reference.largest_mb), (2, Some(1.0)));
    assert_eq!(route.key(), "models.video.routes.0");
    assert_eq!(Route::least_cost(policy.routes_of(route.name)), money("0.3"));
}

#[test]
fn a_seller_takes_images_only_if_it_says_where_a_first_frame_goes() {
    let with_frame = "fields = { first_frame = 'image' }";
    for (terms, takes_images) in
        [("seconds = [5]", false), (with_frame, true), ("fields = { first_frame = '' }", false)]
    {
        assert_eq!(resold(&policy(terms)).model.inputs.contains(&Input::Image), takes_images, "{terms}");
    }
    let only_images = policy(&format!("{with_frame}, inputs = ['image']"));
    assert!(!resold(&only_images).takes(5, "720p", &Extras::default()));
}

#[test]
fn a_pool_rings_the_other_sellers_of_its_models_and_in_trouble_their_fallbacks_too() {
    let policy = policy("seconds = [5]");
    let names =
        |pools: std::collections::BTreeSet<&PoolName>| Vec::from_iter(pools.iter().map(|pool| pool.to_string()));
    for (pool, sellers, stand_ins) in [
        ("main", vec!["spare"], vec!["spare", "third"]),
        ("spare", vec!["main"], vec!["main", "third"]),
        ("third", vec![], vec![]),
    ] {
        let pool = pool.parse().unwrap();
        assert_eq!(names(policy.other_sellers(&pool)), sellers);
        assert_eq!(names(policy.stand_ins(&pool)), stand_ins);
    }
}
