provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
}
resource "azurerm_kubernetes_cluster" "shop" {
  name                = "shop"
  resource_group_name = "shop"
  location            = "eastus"
  dns_prefix          = "shop-api"
  default_node_pool {
    name       = "default"
    vm_size    = "Standard_D2s_v3"
    node_count = 1
    upgrade_settings {
      max_surge = "10%"
    }
  }
  identity {
    type = "SystemAssigned"
  }
  lifecycle {
    ignore_changes = [tags] # azkube's mark of ownership
  }
}
resource "azurerm_kubernetes_cluster_node_pool" "more" {
  count                 = 9
  name                  = "pool${count.index}"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.shop.id
  vm_size               = "Standard_D2s_v3"
  node_count            = 1
  node_labels           = { use = "pool${count.index}" }
  upgrade_settings {
    max_surge = "10%"
  }
}
