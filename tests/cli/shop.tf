provider "azurerm" {
  features {}
}
resource "azurerm_virtual_network" "net" {
  name                = "net"
  resource_group_name = "shop"
  location            = "eastus"
  address_space       = ["10.8.0.0/16"]
}
resource "azurerm_subnet" "nodes" {
  name                 = "nodes"
  resource_group_name  = "shop"
  virtual_network_name = azurerm_virtual_network.net.name
  address_prefixes     = ["10.8.0.0/22"]
}
resource "azurerm_kubernetes_cluster" "shop" {
  name                = "shop"
  resource_group_name = "shop"
  location            = "eastus"
  dns_prefix          = "shop-api"
  kubernetes_version  = "1.33.2"
  default_node_pool {
    name                 = "default"
    vm_size              = "Standard_D2s_v3"
    node_count           = 4
    orchestrator_version = "1.33.2"
    vnet_subnet_id       = azurerm_subnet.nodes.id
    upgrade_settings {
      max_surge = "10%"
    }
  }
  identity {
    type = "SystemAssigned"
  }
  network_profile {
    network_plugin = "kubenet"
  }
  azure_active_directory_role_based_access_control {
    admin_group_object_ids = ["22222222-2222-2222-2222-222222222222"]
  }
}
resource "azurerm_kubernetes_cluster_node_pool" "more" {
  for_each              = toset(["batch"])
  name                  = each.key
  kubernetes_cluster_id = azurerm_kubernetes_cluster.shop.id
  vm_size               = "Standard_D2s_v3"
  vnet_subnet_id        = azurerm_subnet.nodes.id
  auto_scaling_enabled  = true
  min_count             = 0
  max_count             = 2
  node_labels           = { use = "batch" }
  node_taints           = ["a=b:NoExecute"]
  tags                  = { team = "data" }
  upgrade_settings {
    max_surge = "33%"
  }
}
