use std::time::Duration;

use kube::core::GroupVersionKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    conditions::{Condition, Conditions},
    install_config,
    metadata::Metadata,
    problems::{Problems, field},
};
use crate::{MemberKind, Observation};

/// The most that the OpenShift installer allows.
const LONGEST_CLUSTER_NAME: usize = 54;
const INSTALL_CONFIG: &str = "spec.provisioning.installConfigSecretRef.name";
const PAUSES: [&str; 2] = ["hive.openshift.io/reconcile-pause", "hive.openshift.io/powerstate-pause"];

/// OpenShift Hive's `ClusterDeployment`, v1. It is ready when installed, running and reachable, and sleeps by
/// hibernating.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Hive;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterDeployment {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    installed: bool,
    power_state: String,
    cluster_metadata: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    power_state: String,
    conditions: Conditions,
}

impl ClusterDeployment {
    fn is_paused(&self) -> bool {
        PAUSES.iter().any(|key| self.metadata.annotations.get(*key).is_some_and(|value| is_true_in_go(value)))
    }

    /// On a platform that has no hibernation, Hive ignores `spec.powerState`.
    fn cannot_sleep(&self) -> bool {
        self.status.conditions.get("Hibernating").is_some_and(|hibernating| hibernating.reason == "Unsupported")
    }

    fn is_told_to_sleep(&self) -> bool {
        self.spec.power_state == "Hibernating" && !self.cannot_sleep()
    }

    fn installing(&self) -> Observation {
        let conditions = &self.status.conditions;
        let mut needs_edit = Vec::from_iter(conditions.if_false("RequirementsMet"));
        let faults = ["AuthenticationFailure", "InstallerImageResolutionFailed", "ClusterImageSetNotFound"];
        needs_edit.extend(faults.into_iter().filter_map(|kind| conditions.if_true(kind)));
        let errors = ["ProvisionFailed", "InstallLaunchError", "ClusterInstallFailed"];
        let mut errors: Vec<_> = errors.into_iter().filter_map(|kind| conditions.if_true(kind)).collect();
        // With its own name as the reason, DNSNotReady is only the usual wait for a zone.
        errors.extend(conditions.if_true("DNSNotReady").filter(|dns| dns.reason != "DNSNotReady"));

        let stopped = conditions.if_true("ProvisionStopped");
        let causes = stopped.iter().chain(&needs_edit).chain(&errors).map(|condition| condition.words());
        let cause = causes.collect::<Vec<_>>().join(": ");
        if stopped.is_some() {
            return Observation::failed(cause);
        }
        let mut observation = conditions.note_throttling(Observation::provisioning());
        if let Some(limit) = errors.iter().find(|error| is_account_limit(error)) {
            observation = observation.throttled(&limit.words());
        }
        // Hive keeps ProvisionFailed through later attempts, so it must not stop the member's timeout.
        if !errors.is_empty() {
            observation = observation.error(&cause);
        }
        if !needs_edit.is_empty() {
            observation = observation.needs_edit(&cause);
        }
        let wait = ["DNSNotReady", "InstallImagesNotResolved"].into_iter().find_map(|kind| conditions.if_true(kind));
        match wait {
            Some(wait) if cause.is_empty() => observation.message(wait.words()),
            _ => observation,
        }
    }

    fn installed(&self) -> Observation {
        let (conditions, power_state) = (&self.status.conditions, self.status.power_state.as_str());
        let words = |kind| conditions.get(kind).map_or_else(|| power_state.to_owned(), Condition::words);
        if self.is_told_to_sleep() {
            return match power_state {
                "Running" => Observation::ready(),
                // Its machines still run, and cost what they did.
                "FailedToStop" => Observation::provisioning().error(words("Hibernating")),
                _ => Observation::asleep(),
            };
        }
        match (power_state, conditions.if_true("Unreachable")) {
            ("Running", Some(unreachable)) => Observation::unfit("").error(unreachable.words()).starting(),
            ("Running", None) if self.is_paused() => Observation::unfit(""),
            ("Running", None) => Observation::ready(),
            ("Hibernating" | "Stopping" | "WaitingForMachinesToStop", _) => Observation::asleep(),
            ("FailedToStartMachines", _) => Observation::asleep().error(words("Ready")).starting(),
            _ => Observation::asleep().message(words("Ready")).starting(),
        }
    }
}

/// Whether an attempt failed on a limit of the cloud account. Hive has a reason and a message for each of many.
fn is_account_limit(failure: &Condition) -> bool {
    let words = format!("{}{}", failure.reason, failure.message).replace(' ', "").to_ascii_lowercase();
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let is_limit = has_any(&["limitexceeded", "vcpulimit", "storagequota", "toomanyroute53zones"])
        || (words.contains("quota") && words.contains("exceeded"));
    is_limit && !has_any(&["ratelimit", "requestlimit", "taglimit"])
}

/// As `strconv.ParseBool` reads it.
fn is_true_in_go(text: &str) -> bool {
    matches!(text, "1" | "t" | "T" | "true" | "True" | "TRUE")
}

impl MemberKind for Hive {
    type Object = ClusterDeployment;

    fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::gvk("hive.openshift.io", "v1", "ClusterDeployment")
    }

    fn observe(&self, deployment: &ClusterDeployment) -> anyhow::Result<Observation> {
        let ClusterDeployment { metadata, spec, status } = deployment;
        let mut observation = if metadata.is_deleting() {
            // What went wrong in its life says nothing about its deletion.
            let failed = status.conditions.get("Provisioned").filter(|it| it.reason == "DeprovisionFailed");
            match status.conditions.if_true("DeprovisionLaunchError").or(failed) {
                Some(error) => Observation::provisioning().error(error.words()),
                None => Observation::provisioning(),
            }
        } else if spec.installed {
            deployment.installed().reachable(status.conditions.if_false("Unreachable").is_some())
        } else {
            deployment.installing()
        };
        observation = observation.told_to_sleep(deployment.is_told_to_sleep()).cannot_sleep(deployment.cannot_sleep());
        if deployment.is_paused() {
            observation = observation.paused(true).message("it is paused");
        }
        Ok(match spec.cluster_metadata["adminKubeconfigSecretRef"]["name"].as_str() {
            Some(secret) => observation.kubeconfig(secret, "kubeconfig"),
            None => observation,
        })
    }

    fn power_patch(&self, awake: bool) -> Option<Value> {
        Some(json!({"spec": {"powerState": if awake { "Running" } else { "Hibernating" }}}))
    }

    fn provision_timeout(&self) -> Duration {
        Duration::from_hours(3)
    }

    fn exclusive_fields(&self) -> &'static [&'static [&'static str]] {
        &[
            &["/spec/clusterName", "/spec/baseDomain"],
            &["/spec/clusterInstallRef/name"],
            &["/spec/controlPlaneConfig/apiURLOverride"],
            &["/spec/ingress/0/domain"],
            &["/spec/provisioning/installConfigSecretRef/name"],
        ]
    }

    fn reserved_fields(&self) -> Vec<String> {
        ["/spec/installed", "/spec/powerState", "/spec/clusterMetadata", "/status/powerState", "/status/conditions"]
            .map(String::from)
            .into()
    }

    fn check(&self, members: &[Value]) -> Vec<String> {
        let mut problems = Problems::new(members);
        problems.refuse_set(
            "spec.hibernateAfter",
            "Hive would put to sleep what the pool wakes; use the pool's own hibernateAfter and runningCount",
        );
        problems.refuse_set("spec.clusterPoolRef", "one of Hive's own pools would take the members");
        problems.refuse_value("spec.preserveOnDelete", &true.into(), "every deleted member would go on running");
        for pause in PAUSES {
            problems.refuse_annotation(pause, is_true_in_go, "no member would become ready");
        }
        problems.refuse_annotation("hive.openshift.io/protected-delete", is_true_in_go, "no member could be deleted");
        problems.refuse_annotation(
            "hive.openshift.io/delete-after",
            |_| true,
            "Hive would delete claimed members; use maxAge and claimLifetime",
        );
        problems.refuse("spec.clusterName", |name| {
            let length = name.as_str().map(str::len).filter(|length| *length > LONGEST_CLUSTER_NAME)?;
            Some(format!(
                "would have {length} characters, and OpenShift allows {LONGEST_CLUSTER_NAME}; \
                 shorten it, or the name of the pool or slot"
            ))
        });
        problems.refuse_shared("spec.clusterName", &["spec.baseDomain"], "their DNS names");
        problems.refuse_shared(INSTALL_CONFIG, &[], "one install config, and the cluster name in it");
        problems.refuse_shared("spec.clusterInstallRef.name", &[], "one installation");
        problems.refuse_shared("spec.controlPlaneConfig.apiURLOverride", &[], "one address");
        let ingresses = members.first().and_then(|member| field(member, "spec.ingress").as_array());
        for index in 0..ingresses.map_or(0, Vec::len) {
            problems.refuse_shared(&format!("spec.ingress.{index}.domain"), &[], "their DNS names");
        }
        problems.into_sentences()
    }

    fn check_companion(&self, members: &[Value], copies: &[Value]) -> Vec<String> {
        let is_install_config = |(member, copy): (&Value, &Value)| {
            copy["kind"] == "Secret" && *field(member, INSTALL_CONFIG) == copy["metadata"]["name"]
        };
        if members.iter().zip(copies).any(is_install_config) {
            return install_config::problems(copies);
        }
        // These are fields of a MachinePool or an AgentClusterInstall.
        let mut problems = Problems::new(copies);
        problems.refuse_shared("spec.clusterDeploymentRef.name", &[], "one ClusterDeployment");
        for address in ["spec.apiVIP", "spec.apiVIPs", "spec.ingressVIP", "spec.ingressVIPs"] {
            problems.refuse_shared(address, &[], "one address");
        }
        problems.into_sentences()
    }
}

#[cfg(test)]
mod tests {
    use clusterpool_core::State;

    use super::{super::testing::*, *};

    fn installing(conditions: &[Value]) -> Observation {
        observe(&Hive, json!({"status": {"conditions": conditions}}))
    }

    fn installed(wanted: &str, seen: &str, conditions: &[Value]) -> Observation {
        let status = json!({"powerState": seen, "conditions": conditions});
        observe(&Hive, json!({"spec": {"installed": true, "powerState": wanted}, "status": status}))
    }

    #[test]
    fn each_cause_of_a_failing_install_is_reported_in_hives_words() {
        for (kind, status, needs_edit) in [
            ("RequirementsMet", "False", true),
            ("AuthenticationFailure", "True", true),
            ("InstallerImageResolutionFailed", "True", true),
            ("InstallLaunchError", "True", false),
            ("DNSNotReady", "True", false),
            ("ProvisionFailed", "True", false),
        ] {
            let observed = installing(&[condition(kind, status, "Some", "the cause")]);
            assert_eq!((observed.needs_edit, observed.has_error), (needs_edit, !needs_edit), "{kind}");
            assert_eq!((observed.state(), observed.message.as_deref()), (State::Provisioning, Some("the cause")));
            let initial = installing(&[condition(kind, "Unknown", "Initialized", "Condition Initialized")]);
            assert!(!initial.needs_edit && !initial.has_error && initial.message.is_none(), "{kind}");
        }
        assert!(!installing(&[condition("DNSNotReady", "True", "DNSNotReady", "not yet")]).has_error);
    }

    #[test]
    fn an_account_limit_is_a_throttle_that_times_out_and_a_failure_once_hive_stops() {
        for (reason, is_limit) in [
            ("VcpuLimitExceeded", true),
            ("EIPAddressLimitExceeded", true),
            ("GCPQuotaSSDTotalGBExceeded", true),
            ("TooManyRoute53Zones", true),
            ("AWSAPIRateLimitExceeded", false),
            ("AWSSubnetTagLimitExceeded", false),
            ("UnknownError", false),
        ] {
            let failed = condition("ProvisionFailed", "True", reason, "why");
            let observed = installing(std::slice::from_ref(&failed));
            assert_eq!((observed.throttle.is_some(), observed.has_error), (is_limit, true), "{reason}");
            let stopped = installing(&[failed, condition("ProvisionStopped", "True", "", "no attempts left")]);
            assert_eq!((stopped.state(), stopped.message.as_deref()), (State::Failed, Some("no attempts left: why")));
        }
    }

    #[test]
    fn an_unreachable_cluster_is_unfit_unless_it_is_meant_to_sleep() {
        let unreachable = [condition("Unreachable", "True", "ErrorConnectingToCluster", "timeout")];
        let awake = installed("Running", "Running", &unreachable);
        assert!(awake.state() == State::Provisioning && awake.has_error && awake.serves_holder);
        let asleep = installed("Hibernating", "Hibernating", &unreachable);
        assert!(asleep.state() == State::Standby && !asleep.has_error);
    }

    #[test]
    fn machines_that_fail_to_start_or_stop_are_reported() {
        let stop = installed("Hibernating", "FailedToStop", &[condition("Hibernating", "False", "", "denied")]);
        let start = installed("Running", "FailedToStartMachines", &[condition("Ready", "False", "", "denied")]);
        assert_eq!((stop.state(), start.state()), (State::Provisioning, State::Standby));
        assert!([stop, start].iter().all(|it| it.has_error && it.message.as_deref() == Some("denied")));
    }

    #[test]
    fn a_cluster_that_cannot_hibernate_is_ready_whatever_it_was_told() {
        let observed = installed("Hibernating", "Running", &[condition("Hibernating", "False", "Unsupported", "")]);
        assert!(observed.state() == State::Ready && observed.cannot_sleep && !observed.is_told_to_sleep());
    }

    #[test]
    fn only_an_error_in_deprovisioning_counts_against_a_deletion() {
        let has_error = |kind| {
            let status = json!({"conditions": [condition(kind, "True", "", "why")]});
            observe(&Hive, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}, "status": status}))
                .has_error
        };
        assert!(has_error("DeprovisionLaunchError") && !has_error("ProvisionFailed"));
    }

    #[test]
    fn a_template_neither_fights_the_pool_nor_leaks_nor_shares_a_name() {
        let annotated =
            |key: &str, value| json!({"metadata": {"annotations": {format!("hive.openshift.io/{key}"): value}}});
        assert_templates(
            &Hive,
            &[
                (json!({"spec": {"hibernateAfter": "1h"}}), "spec.hibernateAfter"),
                (json!({"spec": {"clusterPoolRef": {"poolName": "p"}}}), "spec.clusterPoolRef"),
                (json!({"spec": {"preserveOnDelete": true}}), "spec.preserveOnDelete"),
                (json!({"spec": {"clusterName": "ci"}}), "spec.clusterName"),
                (json!({"spec": {"provisioning": {"installConfigSecretRef": {"name": "config"}}}}), INSTALL_CONFIG),
                (json!({"spec": {"ingress": [{"domain": "apps.a.test"}]}}), "spec.ingress.0.domain"),
                (annotated("delete-after", "8h"), "metadata.annotations.hive.openshift.io/delete-after"),
                (annotated("protected-delete", "True"), "metadata.annotations.hive.openshift.io/protected-delete"),
                (annotated("reconcile-pause", "true"), "metadata.annotations.hive.openshift.io/reconcile-pause"),
                (annotated("protected-delete", "false"), ""),
                (
                    json!({"spec": {"preserveOnDelete": false, "clusterName": "ci", "baseDomain": "$(MEMBER_NAME).test"}}),
                    "",
                ),
            ],
        );
    }

    #[test]
    fn a_cluster_name_is_measured_as_members_will_have_it() {
        let fields = json!({"template": {"spec": {"clusterName": "$(MEMBER_NAME)"}}});
        assert_eq!(problems(&Hive, &"a".repeat(47), &fields), "");
        assert!(problems(&Hive, &"a".repeat(48), &fields).contains("spec.clusterName would have 55 characters"));
    }
}
