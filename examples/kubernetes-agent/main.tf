# Runs agents in a cluster, with no Helm. The provider finds the cluster by
# KUBE_CONFIG_PATH, or by KUBE_HOST and its like.

terraform {
  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = "~> 3.0"
    }
  }
}

variable "address" {
  description = "The server, such as https://headland.example.com."
  type        = string
}

variable "token" {
  description = "From `headland pool token ORG/NAME`."
  type        = string
  sensitive   = true
}

variable "image" {
  description = "Your build of the Dockerfile's agent target."
  type        = string
}

variable "ca" {
  description = "The server's authority in PEM, if it is a private one."
  type        = string
  default     = ""
}

variable "namespace" {
  description = "It must exist."
  type        = string
  default     = "default"
}

variable "replicas" {
  type    = number
  default = 2
}

variable "wait" {
  description = "Whether the apply waits for the pods."
  type        = bool
  default     = true
}

locals {
  name   = "headland-agent"
  labels = { "app.kubernetes.io/name" = local.name }
  # A stopped agent finishes its job first. This outlasts the server's apply timeout.
  grace_seconds = 86700
  settings = {
    TFC_ADDRESS           = var.address
    TFC_AGENT_DATA_DIR    = "/home/tfc-agent/.tfc-agent"
    HEADLAND_GRACE_PERIOD = "${local.grace_seconds}s"
  }
  trust = var.ca == "" ? {} : { HEADLAND_CA_FILE = "/etc/headland/ca.crt" }
}

resource "kubernetes_secret_v1" "agent" {
  metadata {
    name      = local.name
    namespace = var.namespace
  }
  data = { token = var.token, "ca.crt" = var.ca }
}

resource "kubernetes_deployment_v1" "agent" {
  wait_for_rollout = var.wait

  metadata {
    name      = local.name
    namespace = var.namespace
  }

  spec {
    replicas = var.replicas
    selector {
      match_labels = local.labels
    }

    template {
      metadata {
        labels = local.labels
        annotations = {
          "cluster-autoscaler.kubernetes.io/safe-to-evict" = "false"
          "karpenter.sh/do-not-disrupt"                    = "true"
          # A new token or authority replaces the pods.
          "headland.dev/secret" = sha256(jsonencode(kubernetes_secret_v1.agent.data))
        }
      }

      spec {
        termination_grace_period_seconds = local.grace_seconds
        automount_service_account_token  = false
        enable_service_links             = false

        security_context {
          run_as_non_root = true
          run_as_user     = 65532
          fs_group        = 65532
          seccomp_profile {
            type = "RuntimeDefault"
          }
        }

        container {
          name    = "agent"
          image   = var.image
          command = ["headland", "agent"]

          dynamic "env" {
            for_each = merge(local.settings, local.trust)
            content {
              name  = env.key
              value = env.value
            }
          }
          env {
            name = "TFC_AGENT_TOKEN"
            value_from {
              secret_key_ref {
                name = kubernetes_secret_v1.agent.metadata[0].name
                key  = "token"
              }
            }
          }

          security_context {
            allow_privilege_escalation = false
            read_only_root_filesystem  = true
            run_as_non_root            = true
            capabilities {
              drop = ["ALL"]
            }
          }

          volume_mount {
            name       = "data"
            mount_path = local.settings.TFC_AGENT_DATA_DIR
          }
          volume_mount {
            name       = "tmp"
            mount_path = "/tmp"
          }
          volume_mount {
            name       = "ca"
            mount_path = "/etc/headland"
          }
        }

        volume {
          name = "data"
          empty_dir {}
        }
        volume {
          name = "tmp"
          empty_dir {}
        }
        # Runs can read /etc, so the token stays out of this volume.
        volume {
          name = "ca"
          secret {
            secret_name = kubernetes_secret_v1.agent.metadata[0].name
            items {
              key  = "ca.crt"
              path = "ca.crt"
            }
          }
        }
      }
    }
  }
}
